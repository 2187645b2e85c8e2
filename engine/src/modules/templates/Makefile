CFLAGS ?= -O2 -Wall -Wextra

libstarter.so: starter.c tracemill_module.h
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -o $@ starter.c

clean:
	rm -f libstarter.so

.PHONY: clean

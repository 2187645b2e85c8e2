# `make -f steps.mk CASE FACTOR=1`. Every step needs nothing but the program of processes.c.
SHORT := $(addprefix short,$(shell seq $$((4 * $(OMP_NUM_THREADS)))))

.PHONY: even long link long-step $(SHORT)
even: $(SHORT)
long: long-step $(SHORT)
link: $(SHORT)
	./processes long-step $(FACTOR)

long-step:
	./processes long-step $(FACTOR)

$(SHORT):
	./processes step $(FACTOR)

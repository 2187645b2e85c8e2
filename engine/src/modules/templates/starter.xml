<?xml version="1.0" encoding="UTF-8"?>
<!-- Change the codes and the parameters to yours. `tracemill dump TRACE` shows them. -->
<module name="starter" format="1" description="Steps of my program"
        xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="module.xsd">
  <state id="step" name="Step" class="work"/>
  <counter id="number" name="Step number"/>

  <event code="0x101" params="thread:i32 step:i32">
    <push state="step"/>
    <set counter="number" value="step"/>
  </event>

  <event code="0x102">
    <pop state="step"/>
  </event>
</module>

<module name="solver" format="1">
  <state id="step" name="Solver step" color="#0072b2" class="work"/>
  <counter id="number" name="Step number"/>
  <event code="0x101" params="thread:i32 step:i32">
    <push state="step"/>
    <set counter="number" value="step"/>
  </event>
  <event code="0x102"><pop/></event>
</module>

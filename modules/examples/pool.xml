<!-- Consumers wait for the jobs of a producer. Two facts, <signal> and <woken>, tell who kept them waiting. -->
<module name="pool" format="1">
  <state id="starved" name="Starved" class="wait"/>
  <state id="job" name="Job"/>
  <state id="produce" name="Produce"/>
  <event code="0x201"><push state="starved"/></event>
  <event code="0x202" params="q:u64"><woken object="q"/><pop/><push state="job"/></event>
  <event code="0x203"><pop/></event>
  <event code="0x204"><push state="produce"/></event>
  <event code="0x205" params="q:u64"><signal object="q"/><pop/></event>
</module>

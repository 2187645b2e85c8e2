<module name="kitchen" format="1" description="orders going through a kitchen" container="fxt">
  <state id="open" name="kitchen is open"/>
  <state id="cooking"/>
  <state id="washing" name="Doing function kitchen_wash"/>
  <counter id="pending" name="pending orders" scope="process"/>

  <event code="0x420001"><set counter="pending" value="0"/></event>
  <event code="0x420002"><push state="open"/></event>
  <event code="0x420003"><add counter="pending" value="1"/></event>
  <event code="0x420004"><push state="cooking"/></event>
  <event code="0x420005"><pop/></event>
  <event code="0x420006" params="id:i32 table:i32"><instant name="served" args="id table"/></event>
  <event code="0x420007"><subtract counter="pending" value="1"/></event>
  <event code="0x420008"><push state="washing"/></event>
  <event code="0x420009"><pop/></event>
  <event code="0x42000a"><pop/></event>
</module>

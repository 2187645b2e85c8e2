<!-- What facts.c does, in XML. A kind is a fact's number in the C header. -->
<module name="facts" format="1" container="fxt">
  <state id="waiting" class="wait"/>
  <state id="region"/>
  <state id="kernel"/>
  <event code="0x700"><push state="waiting"/></event>
  <event code="0x701"><pop/></event>
  <event code="0x702" params="kind:u64 flags:u64 detail:u64 id:u64 peer:u64">
    <if param="kind" equals="1"><initialized/></if>
    <if param="kind" equals="2"><finalizing/></if>
    <if param="kind" equals="3"><send peer="peer" tag="0" bytes="64"/></if>
    <if param="kind" equals="4">
      <if param="flags" equals="3"><post request="id" peer="peer" tag="0"/></if>
      <if param="flags" equals="2"><post peer="peer" tag="0"/></if>
    </if>
    <if param="kind" equals="5">
      <if param="flags" equals="3"><complete request="id" peer="peer" tag="0"/></if>
      <if param="flags" equals="2"><complete peer="peer" tag="0"/></if>
      <if param="flags" equals="1"><complete request="id"/></if>
      <if param="flags" equals="0"><complete/></if>
    </if>
    <if param="kind" equals="6"><cancel request="id"/></if>
    <if param="kind" equals="7"><collective operation="barrier" bytes="64"/></if>
    <if param="kind" equals="8"><fork team="id" region="region"/></if>
    <if param="kind" equals="9"><team-begin team="id" size="detail"/></if>
    <if param="kind" equals="10"><team-end team="id"/></if>
    <if param="kind" equals="11"><join team="id"/></if>
    <if param="kind" equals="12"><team-barrier team="id"/></if>
    <if param="kind" equals="13"><idle/></if>
    <if param="kind" equals="14"><barrier object="id"/></if>
    <if param="kind" equals="15"><thread-create thread="id"/></if>
    <if param="kind" equals="16"><thread-begin thread="id"/></if>
    <if param="kind" equals="17"><thread-join thread="id"/></if>
    <if param="kind" equals="18"><task-create task="id"/></if>
    <if param="kind" equals="19"><task-begin task="id"/></if>
    <if param="kind" equals="20"><task-end/></if>
    <if param="kind" equals="21"><task-wait/></if>
    <if param="kind" equals="22"><lock-wait lock="id"/></if>
    <if param="kind" equals="23"><lock-acquire lock="id"/></if>
    <if param="kind" equals="24"><lock-release lock="id"/></if>
    <if param="kind" equals="25"><signal object="id"/></if>
    <if param="kind" equals="26"><woken object="id"/></if>
    <if param="kind" equals="27"><command device="device" queue="queue" state="kernel" duration="id"/></if>
    <if param="kind" equals="28"><device-wait device="device" queue="queue"/></if>
    <if param="kind" equals="29"><stopwatch running="true"/></if>
    <if param="kind" equals="30"><stopwatch running="false"/></if>
    <if param="kind" equals="31"><lock-name lock="id" kind="mutex" name="the lock"/></if>
    <if param="kind" equals="32"><collective-start request="id" operation="barrier" bytes="64"/></if>
    <if param="kind" equals="33"><sample stack="caller"/></if>
    <if param="kind" equals="34"><called-from stack="caller"/></if>
    <if param="kind" equals="35"><blocked stack="caller" time="id"/></if>
    <if param="kind" equals="36"><usage cpu="id" system="1" preempted="2" blocked="3" page-faults="4"/></if>
    <if param="kind" equals="37"><found peer="peer" tag="0"/></if>
    <if param="kind" equals="38"><lock-contended lock="id"/></if>
    <if param="kind" equals="39"><lock-held lock="id"/></if>
    <if param="kind" equals="40"><launch launch="id"/></if>
    <if param="kind" equals="41"><host-collective duration="id"/></if>
    <if param="kind" equals="42"><step number="id" duration="4"/></if>
    <if param="kind" equals="43"><dependency launch="id" after="0"/></if>
    <if param="kind" equals="44"><shared-signal object="id"/></if>
    <if param="kind" equals="45"><shared-woken object="id" by-latest="false"/></if>
    <if param="kind" equals="46"><process-create parent="id"/></if>
    <if param="kind" equals="47"><process-begin parent="id"/></if>
    <if param="kind" equals="48"><neighbour peer="peer"/></if>
    <if param="kind" equals="49"><at-line file="caller.c" line="id"/></if>
    <if param="kind" equals="50"><in-kernel stack="caller" time="id" page-faults="4"/></if>
    <if param="kind" equals="51"><allowed-cpus list="2-3"/></if>
    <if param="kind" equals="52"><peak-memory bytes="id"/></if>
  </event>
  <event code="0x703" params="rank:u64"><rank rank="rank" size="2"/></event>
</module>

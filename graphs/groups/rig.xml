<!-- A commander and the robot. It takes the attributes hand, profile, port and objects from above.
     Whatever crosses to or from the robot is delayed by one tick, so the link costs one round trip per tick. -->
<group name="Rig" commander="Commander">
  <input name="REQUEST" target="Commander.REQUEST"/>
  <output name="SAMPLE" source="Robot.SAMPLE" delay="1"/>
  <output name="SCENE" source="Robot.SCENE" delay="1"/>
  <output name="DONE" source="Commander.DONE"/>

  <module class="@commander" name="Commander"/>
  <group name="Robot" external="robot.xml"/>

  <connection source="Commander.COMMAND" target="Robot.COMMAND"/>
  <connection source="Commander.OBJECT" target="Robot.OBJECT"/>
  <connection source="Commander.SCAN" target="Robot.SCAN"/>
  <connection source="Robot.ANGLES" target="Commander.ANGLES"/>
  <connection source="Robot.SAMPLE" target="Commander.SAMPLE"/>
  <connection source="Robot.READY" target="Commander.READY"/>
  <connection source="Robot.ARMINGS" target="Commander.ARMINGS"/>
  <connection source="Robot.KIND" target="Commander.KIND"/>
</group>

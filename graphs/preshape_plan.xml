<group name="PreshapePlan" description="Plan hand shapes with a saved model=, for a folder of images= or a table of objects=">
  <module class="ObjectList" name="Objects"/>
  <module class="Camera" name="Camera"/>
  <module class="Planner" name="Planner"/>
  <module class="PlanLog" name="Plans" show="true"/>

  <connection source="Objects.OBJECT" target="Camera.OBJECT" delay="0"/>
  <connection source="Camera.VIEW" target="Planner.VIEW" delay="0"/>
  <connection source="Planner.PLAN" target="Plans.PLAN" delay="0"/>
</group>

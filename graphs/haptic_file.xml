<!-- Name the table by setting `table`. A lab's sensors need not share a unit, and their magnitude may matter,
     so the networks scale them, and the SOM uses Euclidean distance in place of the paper's dot product. -->
<group name="HapticFile" description="Map and score the grasps in your own tables with four networks"
       scaling="noise" metric="euclidean">
  <module class="GraspTable" name="Table" batch="true"/>
  <module class="GraspLog" name="Log"/>
  <module class="SOM" name="SOM"/>
  <module class="GCS" name="GCS"/>
  <module class="GCSDN" name="GCSDN"/>
  <module class="GrowingGrid" name="GrowingGrid"/>
  <module class="HapticReport" name="Report" networks="4"/>

  <connection source="Table.SAMPLE" target="Log.SAMPLE" delay="0"/>
  <connection source="Table.SAMPLE" target="Report.SAMPLE" delay="0"/>
  <connection source="Table.NOTES" target="Report.NOTES" delay="0"/>

  <connection source="Table.SAMPLE" target="SOM.SAMPLE" delay="0"/>
  <connection source="Table.DONE" target="SOM.TRAIN" delay="0"/>
  <connection source="SOM.NETWORK" target="Report.NETWORK" delay="0"/>

  <connection source="Table.SAMPLE" target="GCS.SAMPLE" delay="0"/>
  <connection source="Table.DONE" target="GCS.TRAIN" delay="0"/>
  <connection source="GCS.NETWORK" target="Report.NETWORK2" delay="0"/>

  <connection source="Table.SAMPLE" target="GCSDN.SAMPLE" delay="0"/>
  <connection source="Table.DONE" target="GCSDN.TRAIN" delay="0"/>
  <connection source="GCSDN.NETWORK" target="Report.NETWORK3" delay="0"/>

  <connection source="Table.SAMPLE" target="GrowingGrid.SAMPLE" delay="0"/>
  <connection source="Table.DONE" target="GrowingGrid.TRAIN" delay="0"/>
  <connection source="GrowingGrid.NETWORK" target="Report.NETWORK4" delay="0"/>
</group>

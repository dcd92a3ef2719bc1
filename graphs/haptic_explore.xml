<group name="HapticExplore" description="Grasp again with another thumb and wrist posture, until sure of the object"
       tick_duration="0.02" hand="SimulatedHand" profile="lucs" port="" objects="hard">
  <group name="Rig" external="groups/rig.xml" commander="Explorer"/>
</group>

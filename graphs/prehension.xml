<group name="Prehension" description="Uno et al., experiment 2: learn palm and pad grasps, and let the criterion choose between them"
       external="preshape.xml" objects="objects/prehension.csv" prehensions="palm, pad" repeats="20" bottleneck="4"
       title="Preshaping from vision: two prehensions"/>

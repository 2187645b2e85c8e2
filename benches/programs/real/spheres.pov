// The loop is parsed on one thread, and the picture is then shared well.
#version 3.7;
global_settings { assumed_gamma 1 }
camera { location <0, 2, -6> look_at 0 }
light_source { <5, 9, -5> 1 }
plane { y, -1 pigment { checker 0, 1 } }
#declare Random = seed(1);
#for (Number, 1, 200000)
  sphere { <rand(Random) * 6 - 3, rand(Random) * 2 - 1, rand(Random) * 6 - 3>, 0.02 pigment { rgb <rand(Random), 0.5, 0.5> } finish { reflection 0.3 } }
#end

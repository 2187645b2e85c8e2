#!/bin/sh
# Makes slab.tpr for GROMACS: water in the lower 60% of a box, so that the lower of two ranks has five times the atoms.
set -e
cat >water.top <<END
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
END
printf '%s\n' integrator=md nsteps=600 dt=0.001 coulombtype=reaction-field rcoulomb=1 rvdw=1 \
    tcoupl=v-rescale tc-grps=System tau-t=0.1 ref-t=300 gen-vel=yes gen-seed=1 >run.mdp
gmx -quiet solvate -cs spc216 -box 4 4 4.8 -o water.gro -p water.top
gmx -quiet editconf -f water.gro -o slab.gro -box 4 4 8 -noc
gmx -quiet grompp -f run.mdp -c slab.gro -p water.top -o slab.tpr -maxwarn 3

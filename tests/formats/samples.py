"""Tiny files of our own, in other people's formats."""

NODES = """sn,cpu_milli,memory_mib,gpu,model
big,64000,262144,4,V100
small,32000,131072,1,T4
plain,16000,65536,0,
"""

PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos
pair,8000,16384,2,1000,,LS
share,2500,4096,1,460,T4|V100|V100,BE
batch,4000,1024,0,0,,BE
"""

TOPOLOGY = """ip,DSW,PSW,ASW
h1,G1,P1,S1
h2,G1,P1,S1
h3,G1,P2,S1
"""

SIZES = """timestamp,num_gpus
noon,1
night,12
"""

# Each (6, 2) goes with a (4, 8), so two bins are enough.
VBP = """2
10 10
2
6 2 2
4 8 2
"""

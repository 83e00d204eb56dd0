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

PHILLY = """timestamp,duration,num_gpus,cluster
2017-10-09 07:01:55,66.5,1,a
2017-10-09 07:00:00,2951,12,b
2017-10-10 07:00:00,10,16,b
"""

GAVEL = """Net (batch size 8)\tpython3 train.py\t-step\t1\t1000\t0.000000\t1
Net (batch size 8)\tpython3 train.py\t-step\t1\t3000\t6.500000\t2
Net (batch size 8)\tpython3 train.py\t-step\t1\t6000\t9.000000\t4
"""

THROUGHPUTS = """{
"v100": {"('Net (batch size 8)', 1)": {"null": 10, "('Other', 1)": [1, 2]}, "('Net (batch size 8)', 2)": {"null": 20}},
"k80": {"('Net (batch size 8)', 1)": {"null": 2}, "('Net (batch size 8)', 2)": {"null": 0}},
"v100_unconsolidated": {"('Net (batch size 8)', 2)": {"null": 8}}
}"""

WORKLOAD = """name,time,application,num_replicas,batch_size
first,5,net,4,64
"""

APPLICATION = {
    "placements.csv": """placement,local_bsz,step_time,sync_time
1,8,0.3,0.1
1,32,0.9,0.1
4,8,0.4,0.2
4,32,1.0,0.2
22,16,0.7,0.3
44,8,0.5,0.3
""",
    "scalability.csv": "num_nodes,num_replicas,local_bsz,step_time,sync_time\n6,24,8,0.6,0.4\n",
    "validation-64.csv": "progress,iteration\n1,50\n2,100\n",
}

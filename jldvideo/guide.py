"""Which JLD goes with which VMAF. Messages and defaults all rest on this one table."""

SCALE = "dinov2-pyramid-v2"
# The median JLD at which x264 encodes pass each VMAF v0.6.1, from benchmarks/guide.py.
JLD_AT_VMAF = {95: 0.027, 90: 0.043, 80: 0.068, 60: 0.123}

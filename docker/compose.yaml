# A scheduler runs whatever it is sent, so no port is published: the client runs on the same network.
#   mkdir -p /srv/results
#   RUN_AS=$(id -u):$(id -g) MEDIA=/srv/media OUT=/srv/results docker compose -f docker/compose.yaml run --rm catalog
x-jldvideo: &jldvideo
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  user: "${RUN_AS:-1000:1000}"

x-worker: &worker
  <<: *jldvideo
  entrypoint: [dask, worker, "tcp://scheduler:8786", --nworkers, "1", --nthreads, "1", --memory-limit, "0", --no-dashboard]
  environment:
    DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON__MALLOC_TRIM_THRESHOLD_: "268435456"
    MALLOC_MMAP_THRESHOLD_: "33554432"
  volumes: ["${MEDIA:?name the folder with the videos and pairs.csv}:/media:ro"]
  depends_on: [scheduler]

services:
  scheduler:
    <<: *jldvideo
    entrypoint: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:0"]

  # One service for each GPU.
  gpu0:
    <<: *worker
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]}}}
  gpu1:
    <<: *worker
    profiles: [second-gpu]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["1"], capabilities: [gpu]}]}}}

  catalog:
    <<: *jldvideo
    command: [catalog, /media/pairs.csv, --out, /out, --scheduler, "tcp://scheduler:8786"]
    volumes:
      - "${MEDIA}:/media:ro"
      # Docker would make a missing folder as root, and the run could not write to it.
      - {type: bind, source: "${OUT:?name a folder for the results}", target: /out, bind: {create_host_path: false}}
    depends_on: [gpu0]

# For CPUs and NVIDIA GPUs alike: torch's wheel carries its CUDA libraries, and uses a GPU if the container is given one.
#   docker build -f docker/Dockerfile -t jldvideo .
FROM python:3.15-slim

COPY pyproject.toml README.md LICENSE /src/
COPY jldvideo /src/jldvideo
RUN pip install --no-cache-dir '/src[s3]' && rm -r /src

ENV HF_HOME=/opt/weights
RUN python -c "import jldvideo; jldvideo.JLD('fast')" && chmod -R a+rX /opt/weights
ENV HF_HUB_OFFLINE=1

RUN useradd --create-home --uid 1000 jldvideo
USER jldvideo
# For a container that is run as the owner of its folders, whom /etc/passwd does not know.
ENV USER=jldvideo HOME=/tmp
WORKDIR /tmp
ENTRYPOINT ["jldvideo"]

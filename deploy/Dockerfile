# The server. Built from the repository's root: docker build --file deploy/Dockerfile .
FROM python:3.14-slim-trixie

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY constraints.txt /
# PyPI's torch brings gigabytes of GPU libraries.
RUN pip install --constraint /constraints.txt --no-deps --index-url https://download.pytorch.org/whl/cpu torch
COPY . /source
RUN pip install --constraint /constraints.txt "/source[server]" && rm -r /source

RUN useradd --uid 1000 --home-dir /data listenpost && install -d -o listenpost -m 700 /data /backups
USER listenpost
ENV LISTENPOST_DATA=/data/study
EXPOSE 8400
HEALTHCHECK --start-period=60s \
  CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/ready', timeout=10)"]
CMD ["listenpost", "serve"]

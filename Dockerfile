# The full image has the compiler that sparse-dot-topn needs on Arm, where it has no wheel.
FROM python:3.11-bookworm AS build

RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH \
    HF_HOME=/opt/huggingface

WORKDIR /src
COPY requirements/base.txt requirements/
RUN pip install --no-cache-dir --no-deps --requirement requirements/base.txt

COPY . .
RUN pip install --no-cache-dir --no-deps .

WORKDIR /
RUN ["python", "-m", "training.encoders.fetch"]


FROM python:3.11-slim-bookworm

# implicit's wheel links to the system's OpenMP. It is not pinned: Debian drops old versions.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/segue segue

COPY --from=build /opt/venv /opt/venv
# The hub's client makes some of its cache readable only by the owner.
COPY --from=build --chown=10001:10001 /opt/huggingface /opt/huggingface

ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/opt/huggingface \
    HF_HUB_OFFLINE=1 \
    NUMBA_CACHE_DIR=/var/lib/segue/cache/numba \
    SEGUE_STATE_DIR=/var/lib/segue/state \
    SEGUE_CACHE_DIR=/var/lib/segue/cache

USER 10001:10001
WORKDIR /var/lib/segue
VOLUME /var/lib/segue
EXPOSE 8000

# The start period covers the demo's build.
HEALTHCHECK --interval=10s --timeout=5s --start-period=3m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]

ENTRYPOINT ["segue"]
CMD ["demo", "--host", "0.0.0.0", "--port", "8000"]

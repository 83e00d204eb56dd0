FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY placement placement
COPY instances instances
RUN python -m venv /opt/placement \
    && /opt/placement/bin/pip install --no-cache-dir --constraint constraints.txt '.[kubernetes]'

FROM python:3.13-slim
COPY --from=build /opt/placement /opt/placement
# numba keys its cache on the CPU model. Generic code compiled here is found again on any host.
ENV PATH=/opt/placement/bin:$PATH \
    PLACEMENT_CACHE_DIR=/var/cache/placement \
    NUMBA_CPU_NAME=generic
RUN useradd --uid 10001 --no-create-home placement \
    && install --directory --owner placement "$PLACEMENT_CACHE_DIR"
USER 10001
RUN python -c "from placement.scheduling import warm_up; warm_up()"

# Beyond loopback, the service starts only with PLACEMENT_TOKEN, PLACEMENT_TOKEN_FILE or PLACEMENT_ALLOW_ANONYMOUS=1.
ENV PLACEMENT_HOST=0.0.0.0
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
ENTRYPOINT ["placement"]
CMD ["serve"]

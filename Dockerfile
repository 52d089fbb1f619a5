# The `bayplan` command with the AWS extra. deploy/controller runs it as `bayplan controller`.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY src src
RUN python -m venv /opt/bayplan && /opt/bayplan/bin/pip install --no-cache-dir ".[aws]"

FROM ${BASE}
COPY --from=build /opt/bayplan /opt/bayplan
ENV PATH=/opt/bayplan/bin:$PATH PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
# A number, so that runAsNonRoot can check it.
USER 65532:65532
ENTRYPOINT ["bayplan"]
CMD ["--help"]

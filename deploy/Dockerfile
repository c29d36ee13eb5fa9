# Build from the repository's root: docker build -f deploy/Dockerfile -t wetread .
FROM python:3.11-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/wetread && /opt/wetread/bin/pip install --no-cache-dir "/source[serve]"

FROM python:3.11-slim
COPY --from=build /opt/wetread /opt/wetread
RUN useradd --uid 10001 --create-home wetread && install -d -m 700 -o wetread /var/lib/wetread
ENV PATH="/opt/wetread/bin:$PATH" WETREAD_STORE=/var/lib/wetread
USER wetread
VOLUME /var/lib/wetread
EXPOSE 8000 11112
# This check assumes plain HTTP. Override it if the container serves TLS itself.
HEALTHCHECK --start-period=60s CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["wetread"]
CMD ["serve", "--host", "0.0.0.0"]

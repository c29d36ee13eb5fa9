# wetread beside Orthanc, for a trial on one machine. docs/guides/deployment.md has the steps.
name: wetread

services:
  wetread:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: ["serve", "--config", "/etc/wetread/wetread.toml"]
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - wetread-data:/var/lib/wetread
      - ./compose.toml:/etc/wetread/wetread.toml:ro
    restart: unless-stopped

  orthanc:
    image: orthancteam/orthanc
    environment:
      ORTHANC__DICOM_AET: ORTHANC
      ORTHANC__DICOM_MODALITIES: '{"wetread": ["WETREAD", "wetread", 11112]}'
      ORTHANC__REGISTERED_USERS: '{"orthanc": "${ORTHANC_PASSWORD:?set ORTHANC_PASSWORD}"}'
    ports: ["127.0.0.1:8042:8042", "127.0.0.1:4242:4242"]
    volumes:
      - orthanc-data:/var/lib/orthanc/db
    restart: unless-stopped

volumes:
  wetread-data:
  orthanc-data:

# IMAGES=/path/to/images LABELS=crack,dent docker compose up
name: nextlabel

x-nextlabel: &nextlabel
  build: { context: ., target: backend }
  init: true
  restart: unless-stopped
  environment:
    LABEL_STUDIO_URL: http://label-studio:8080
    NEXTLABEL_LABEL_STUDIO_LINK: ${LABEL_STUDIO_LINK:-http://localhost:8080}
    REDIS_URL: redis://redis:6379
    NEXTLABEL_SECRETS_DIR: /secrets
  env_file:
    - { path: .env, required: false }
  volumes:
    - nextlabel:/data
    - secrets:/secrets:ro
  networks: [default, jobs]
  depends_on:
    label-studio: { condition: service_healthy }
    redis: { condition: service_healthy }

x-health: &health
  interval: 10s
  timeout: 10s
  start_period: 3m

services:
  label-studio:
    build: { context: ., target: label-studio }
    init: true
    restart: unless-stopped
    environment:
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:-admin@example.com}
      LABEL_STUDIO_BASE_DATA_DIR: /data
      LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN: "true"
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED: "true"
      LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT: /files
      # Or Label Studio refuses the backend's private address.
      ML_BLOCK_LOCAL_IP: "false"
      SSRF_PROTECTION_ENABLED: "false"
      # An import of predictions then recounts only the tasks sent, so it holds up no annotator.
      fflag_fix_back_4620_memory_efficient_predictions_import_08012025_short: "true"
      # No calls to outside services.
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      FEATURE_FLAGS_OFFLINE: "true"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - label-studio:/data
      - secrets:/secrets
      - { type: bind, source: "${IMAGES:-./images}", target: /files/images, read_only: true, bind: { create_host_path: true } }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/health/')"]

  # It has no password, so it sits on a network that only nextlabel's own containers join.
  redis:
    image: redis:7-alpine
    user: redis
    restart: unless-stopped
    command: [redis-server, --save, ""]
    networks: [jobs]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, ping]

  backend:
    <<: *nextlabel
    ports: ["127.0.0.1:9090:9090"]
    networks:
      # Label Studio takes no webhook address whose host has no dot.
      default: { aliases: [nextlabel.internal] }
      jobs: {}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9090/health')"]

  workers:
    <<: *nextlabel
    command: [worker]
    healthcheck:
      <<: *health
      interval: 30s
      test: [CMD, nextlabel, worker, --check]

  # Makes and connects a project on IMAGES, and exits. Later starts add the new images.
  project:
    <<: *nextlabel
    restart: "no"
    command:
      - create
      - /files/images
      - --title=Your images
      - --labels=${LABELS:-defect}
      - --shape=${SHAPE:-brush}
      - --backend-url=http://nextlabel.internal:9090
    depends_on:
      backend: { condition: service_healthy }

networks:
  jobs: { internal: true }

volumes:
  label-studio:
  nextlabel:
  secrets:

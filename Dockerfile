FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 PATH=/opt/venv/bin:$PATH
# A named volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 10001 app \
    && install -d -o app -g app -m 700 /data /secrets \
    && python -m venv /opt/venv
WORKDIR /opt/nextlabel
COPY constraints.txt ./


FROM base AS label-studio
RUN pip install -c constraints.txt label-studio
COPY docker/label-studio.sh ./
USER app
WORKDIR /data
EXPOSE 8080
CMD ["sh", "/opt/nextlabel/label-studio.sh"]


# `nextlabel watch` alone, with no torch.
FROM base AS runner
COPY docker/runner.txt ./
RUN pip install -r runner.txt
COPY pyproject.toml README.md ./
COPY model model
COPY backend backend
RUN pip install --no-deps .
ENV NEXTLABEL_DATA_DIR=/data
USER app
WORKDIR /data
ENTRYPOINT ["nextlabel", "watch"]


FROM base AS backend
# A layer of its own, so that a change to the code does not download them again.
RUN pip install -c constraints.txt torch torchvision
COPY pyproject.toml README.md ./
COPY model model
COPY backend backend
RUN pip install -c constraints.txt .
ENV NEXTLABEL_DATA_DIR=/data HF_HOME=/data/huggingface
USER app
WORKDIR /data
EXPOSE 9090
ENTRYPOINT ["nextlabel"]
CMD ["serve", "--host", "0.0.0.0"]

# PyTorch's wheel brings the CUDA libraries, so the host needs only its driver and `docker run --gpus all`.
FROM python:3.14-slim

WORKDIR /opt/dqn
COPY pyproject.toml constraints.txt README.md ./
COPY dqn dqn
RUN python -m venv .venv && .venv/bin/pip install --no-cache-dir --constraint constraints.txt .
ENV PATH=/opt/dqn/.venv/bin:$PATH

RUN useradd --create-home --uid 1000 dqn && install --directory --owner dqn /home/dqn/runs
USER dqn
WORKDIR /home/dqn
COPY checkpoints checkpoints
VOLUME /home/dqn/runs

ENTRYPOINT ["dqn"]
CMD ["train", "pong", "--preset", "fast", "--stop-at-score", "18"]

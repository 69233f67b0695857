FROM python:3.13-slim AS build

RUN python -m venv --without-pip /opt/venv
WORKDIR /source
COPY . .
# As constraints, the lock pins what the product needs and adds none of the development tools.
RUN pip --python /opt/venv/bin/python install --no-cache-dir --constraint requirements.lock '.[traces]'


FROM python:3.13-slim

# 999 is the user of the Postgres image, which must own the key that `init` writes for it.
# A new volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 999 bidproof && useradd --uid 999 --gid 999 bidproof \
    && install --directory --owner 999 --group 999 --mode 700 \
    /bidproof /bidproof/keys /bidproof/public /bidproof/database \
    /bidproof/nodes /bidproof/nodes/1 /bidproof/nodes/2 /bidproof/nodes/3 \
    /bidproof/services /bidproof/services/ledger /bidproof/services/auctioneer \
    /bidproof/services/verifier /bidproof/services/decisions /bidproof/services/gateway \
    /agents /agents/1 /agents/2 /agents/3

COPY --from=build /opt/venv /opt/venv
COPY --chown=999:999 deploy/ready.py deploy/word_count.py /opt/bidproof/

ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
USER 999:999
ENTRYPOINT ["bidproof"]

# From the top of the checkout: docker build --file docs/deploy/Dockerfile --tag muster .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed

FROM debian:bookworm-slim
COPY --from=build /installed/bin/muster /usr/local/bin/muster
# The root certificates are for PostgreSQL, NATS and SMTP. The capability permits RLink's port 443 on the host's network.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libcap2-bin \
    && rm -r /var/lib/apt/lists/* \
    && setcap cap_net_bind_service=+ep /usr/local/bin/muster \
    && useradd --uid 10001 --no-create-home muster \
    && install --directory --owner muster --group muster --mode 700 /var/lib/muster
USER 10001:10001
VOLUME /var/lib/muster
# RLink is off unless it is listed or configured. Publish 443 for it.
EXPOSE 25000/udp 4000 8010 8200 8201 8202
ENTRYPOINT ["muster"]
CMD ["serve", "--data-dir", "/var/lib/muster", "--bind", "::"]

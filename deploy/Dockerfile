# Build from the repository's top folder: docker build -f deploy/Dockerfile -t neurond .

# The runtime image needs glibc and libgcc, no older than the build image's, and nothing else.
ARG BUILD_IMAGE=rust:1-slim-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=true cargo install --locked --path . --bin neurond --root /out
# Makes an empty folder to copy, since the runtime image has no shell to make one with.
WORKDIR /out/data

FROM ${RUNTIME_IMAGE}
COPY --from=build /out/bin/neurond /usr/local/bin/neurond
# The default data folder. A new volume that is mounted there takes on its owner.
COPY --from=build --chown=65532:65532 /out/data /var/lib/neurond
ENV XDG_DATA_HOME=/var/lib
USER 65532:65532
# This address needs NEUROND_TOKEN, so a container never starts unguarded.
ENV NEUROND_LISTEN=0.0.0.0:50051
EXPOSE 50051
HEALTHCHECK --interval=5s --timeout=10s --start-period=10s CMD ["/usr/local/bin/neurond", "health"]
ENTRYPOINT ["/usr/local/bin/neurond"]
CMD ["serve"]

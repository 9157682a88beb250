# From the repository's root: docker build -f examples/deploy/Dockerfile -t cepd .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/cepd ./cmd/cepd && mkdir /out/data

FROM scratch
# Sinks and NATS may use TLS, and rules and sources may name time zones.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/go/lib/time/zoneinfo.zip /zoneinfo.zip
COPY --from=build /out/cepd /cepd
COPY --from=build --chown=65532:65532 /out/data /data
# An address other than loopback needs a token, so run it with CEPD_TOKEN.
ENV ZONEINFO=/zoneinfo.zip CEPD_DATA=/data CEPD_HTTP=0.0.0.0:8080
USER 65532:65532
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/cepd"]
CMD ["serve"]

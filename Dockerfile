# docker build -t stockgate .
# docker run -p 8080:8080 -v ./stockgate.yaml:/etc/stockgate/stockgate.yaml:ro -v stockgate:/etc/stockgate/data stockgate
ARG BUILDER=golang:1.26

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/... && mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
# The embedded stores' default data_dir, and room for SQLite's temporary files.
COPY --from=build --chown=65532:65532 /empty /etc/stockgate/data
COPY --from=build --chown=65532:65532 /empty /tmp
ENV PATH=/usr/local/bin
USER 65532:65532
WORKDIR /etc/stockgate
VOLUME /etc/stockgate/data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["stockgate", "health", "-c", "stockgate.yaml"]
# For the ledger alone, run the image with: stockd -c stockgate.yaml
CMD ["stockgate", "serve", "-c", "stockgate.yaml"]

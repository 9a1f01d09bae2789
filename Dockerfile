FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# .git comes too: it gives the binary its version, by which a store made by another is rebuilt.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/sparklog ./cmd/sparklog && mkdir /out/store /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# 185 is the user of Spark's own images, so logs that they wrote can be read.
COPY --from=build --chown=185:0 /out/ /
USER 185:0
ENV spark_history_store_path=/store
EXPOSE 18080
ENTRYPOINT ["/sparklog"]
# This needs a trusted proxy or --allow-anonymous; see docs/history-server.md.
CMD ["serve", "--listen", "0.0.0.0"]

package app

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"stockgate/gateway"
	"stockgate/limiter"
)

var (
	requestsTotal = prometheus.NewDesc("stockgate_requests_total",
		"Requests by route and result. In shadow mode the result was only counted.", []string{"route", "result", "shadow"}, nil)
	limitChecksTotal = prometheus.NewDesc("stockgate_limit_checks_total",
		"Checks of a rate limit, by what decided them.", []string{"decided_by"}, nil)
	unnamedSKUs = prometheus.NewDesc("stockgate_unnamed_skus",
		"Sale SKUs that no request to this gateway has named.", nil, nil)
	shopRequests = prometheus.NewDesc("stockgate_shop_requests",
		"Requests at the shop, or waiting for a place there.", []string{"state"}, nil)
	shopFailuresTotal = prometheus.NewDesc("stockgate_shop_failures_total",
		"Requests that got no answer from the shop.", []string{"cause"}, nil)
	shopHealthy = prometheus.NewDesc("stockgate_shop_healthy",
		"Whether a server of the shop passes its health check.", []string{"server"}, nil)
)

// collector reads the gateway's own counters when Prometheus asks, so that
// metrics cost a request nothing more than those.
type collector struct {
	gateway *gateway.Gateway
	limiter *limiter.Limiter
}

// Describe sends nothing: the routes, and so the series, change with a reload.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, count := range c.gateway.Counts() {
		counter(requestsTotal, count.Count, count.Route, count.Result, strconv.FormatBool(count.Shadow))
	}
	gauge(unnamedSKUs, len(c.gateway.Unnamed()))

	checks := c.limiter.Stats()
	counter(limitChecksTotal, checks.Redis, "redis")
	counter(limitChecksTotal, checks.Remembered, "remembered")
	counter(limitChecksTotal, checks.Leased, "lease")
	counter(limitChecksTotal, checks.Local, "local")
	counter(limitChecksTotal, checks.Shed, "shed")

	shop := c.gateway.ShopStats()
	gauge(shopRequests, shop.InFlight, "in_flight")
	gauge(shopRequests, shop.Waiting, "waiting")
	gauge(shopRequests, shop.Streams, "streaming")
	counter(shopFailuresTotal, shop.Busy, "busy")
	counter(shopFailuresTotal, shop.Failed, "failed")
	for server, healthy := range shop.Healthy {
		gauge(shopHealthy, map[bool]int{true: 1}[healthy], server)
	}
}

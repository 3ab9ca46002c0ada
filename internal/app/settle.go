package app

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"stockgate/gateway"
	"stockgate/internal/setting"
	"stockgate/internal/settle"
	"stockgate/stockd"
	"stockgate/stockd/stock"
)

// ShopAuditPath is the admin call that holds the ledger against the shop's orders.
const ShopAuditPath = "/v1/gateway/shop-audit"

// checkSettle also refuses a route that counts on a way of settling which is not there.
func (c *Config) checkSettle() error {
	for i, route := range c.Gateway.Routes {
		if by := route.SettledBy(); by == "webhook" && len(c.Settle.Webhooks) == 0 || by == "poll" && c.Settle.Poll == nil {
			return setting.At("routes", i, fmt.Errorf("is settled by a %s, but the top-level settle key has none; add it as docs/settling.md shows, or write settle: api", by))
		}
	}
	return setting.Under("settle", c.Settle.Validate(c.Gateway.Upstream))
}

func (a *App) openSettler(context.Context) error {
	a.settler = settle.New(settle.Deps{Ledger: a.Node.Ledger, Shelf: a.Gateway.Shelf(), Redis: a.Node.Redis, Log: a.log})
	if err := a.settler.Reload(a.config.Settle, a.config.Gateway.Upstream, func() error { return nil }); err != nil {
		return err
	}
	a.background(a.settler.Run)
	a.Node.Metrics.MustRegister(settleCollector{a.settler})
	a.mount("GET "+ShopAuditPath, func(w http.ResponseWriter, r *http.Request) error {
		audit, err := a.settler.Audit(r.Context())
		if err != nil {
			return stock.Refuse(gateway.ShopFailed, "the shop's orders could not be compared: %v", err)
		}
		return stockd.Reply(w, audit, nil)
	})
	return nil
}

// receiveWebhook lets the gateway be made before the settler, which needs it.
func (a *App) receiveWebhook(name string, header *fasthttp.RequestHeader, body []byte) *stock.Refusal {
	return a.settler.Receive(name, header, body)
}

var (
	settledTotal = prometheus.NewDesc("stockgate_settle_reports_total",
		"What came of the shop's webhooks and polled orders.", []string{"result"}, nil)
	pollsTotal = prometheus.NewDesc("stockgate_settle_polls_total",
		"Rounds in which this gateway polled the shop.", []string{"result"}, nil)
	waitingWebhooks = prometheus.NewDesc("stockgate_settle_waiting_webhooks",
		"Webhooks that may have overtaken their checkout's answer.", nil, nil)
)

type settleCollector struct{ settler *settle.Settler }

func (c settleCollector) Describe(descs chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, descs)
}

func (c settleCollector) Collect(metrics chan<- prometheus.Metric) {
	stats := c.settler.Stats()
	for desc, counts := range map[*prometheus.Desc]map[string]uint64{
		settledTotal: {"applied": stats.Applied, "unmatched": stats.Unmatched, "ignored": stats.Ignored, "bad_signature": stats.Unsigned},
		pollsTotal:   {"ok": stats.Polls, "failed": stats.FailedPolls},
	} {
		for result, count := range counts {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count), result)
		}
	}
	metrics <- prometheus.MustNewConstMetric(waitingWebhooks, prometheus.GaugeValue, float64(stats.Waiting))
}

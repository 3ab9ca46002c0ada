package settle

import (
	"cmp"
	"context"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway"
	"stockgate/gateway/extract"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

const webhookTimeout = 10 * time.Second

type webhook struct {
	verifier *verifier
	orders   field
	mapping  *mapping
}

func compileWebhook(from WebhookConfig) (*webhook, error) {
	verifier, verifierErr := compileVerifier(from.Signature, from.Secret)
	orders, ordersErr := parseField("orders", cmp.Or(from.Orders, "body"))
	mapping, mappingErr := compileMapping(from.Order)
	return &webhook{verifier, orders, mapping}, cmp.Or(verifierErr, ordersErr, setting.Under("order", mappingErr))
}

// Receive takes one webhook; nil acknowledges it. Delivery ids are never read:
// senders reuse them, and the ledger's own state makes a repeat harmless.
func (s *Settler) Receive(name string, header *fasthttp.RequestHeader, body []byte) *stock.Refusal {
	rules := s.rules.Load()
	hook := rules.webhooks[name]
	if hook == nil {
		return &stock.Refusal{Code: stock.NotFound}
	}
	if err := hook.verifier.verify(header, body, time.Now()); err != nil {
		s.stats.unsigned.Add(1)
		return &stock.Refusal{Code: gateway.BadSignature, Detail: err.Error()}
	}
	tryAgain := &stock.Refusal{Code: stock.Unavailable, RetryAfter: time.Second}
	if !s.Shelf.Ready() {
		return tryAgain
	}
	doc, err := extract.ParseJSON(body)
	if err != nil {
		return stock.Refuse(stock.BadRequest, "%v", err)
	}
	orders, err := hook.mapping.read(doc, hook.orders, s.Shelf)
	if err != nil {
		// Senders post other events too, and give up on a URL that refuses them.
		s.stats.ignored.Add(1)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), webhookTimeout)
	defer cancel()
	err = each(orders, ledgerCalls, func(o *order) error {
		wait, err := s.settle(ctx, rules, o)
		if err != nil || !wait {
			return err
		}
		return s.waiting.add(*o, time.Now().Add(2*rules.patience+sendTime))
	})
	if err != nil {
		s.Log.Warn("a webhook was not applied; its sender is asked to try again", zap.String("webhook", name), zap.Error(err))
		return tryAgain
	}
	return nil
}

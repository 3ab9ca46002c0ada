package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

const (
	// maxPurchases is how many may wait for stock at once on one gateway.
	maxPurchases  = 10_000
	ledgerTimeout = 3 * time.Second
	// dryTimeout is short because shadow mode must not hold up the shop.
	dryTimeout = 250 * time.Millisecond
	// sendWithin is how long after its reservation a purchase may be sent.
	sendWithin = 10 * time.Second
)

// reserver is a route's reserve block, or its cart step.
type reserver struct {
	items   *extract.Items // nil when they come from the cart
	textIDs bool
	step    step
	respond bool
	// checkOnly refuses what cannot be had, and reserves nothing.
	checkOnly bool
	// settled means that the shop's word also arrives by another way than its answer.
	settled bool
	answers answerReader
	verify  *verifier // may be nil
}

func compileReserve(from *ReserveConfig, settled bool) (*reserver, error) {
	items, err := extract.NewItems(from.ItemsConfig)
	if err != nil {
		return nil, err
	}
	r := &reserver{items: items, textIDs: from.TextIDs, respond: from.Then == "respond", checkOnly: from.Then == "check", settled: settled}
	forwards := from.Then == "forward" || from.Then == "" && settled
	switch {
	case !r.respond && !r.checkOnly && !forwards:
		return nil, setting.Errorf("then", "must be respond, forward or check (got %q): respond answers with the reservation, forward passes the request to the shop, check only refuses what is sold out", from.Then)
	case r.respond && (len(from.Outcome) > 0 || from.OrderID != "" || from.Verify != nil):
		return nil, setting.Errorf("then", "respond never reaches the shop, so outcome, order_id and verify have nothing to read; remove them, or use forward")
	case r.checkOnly && (from.ReadsAnswer() || from.OrderID != "" || settled):
		return nil, setting.Errorf("then", "check reserves nothing, so there is nothing to settle; remove outcome, order_id, verify and settle, or use forward")
	case !forwards:
		return r, nil
	case !from.ReadsAnswer() && !settled:
		return nil, setting.Errorf("then", "forward needs outcome rules that read the shop's answer; add, for example, `outcome: [{status: 2xx, is: sold}, {status: [400, 401, 403], is: failed}]`. Behind forward-auth, which never sees that answer, add `settle: api` instead")
	}
	if r.verify, err = compileVerify(from.Verify); err != nil {
		return nil, setting.Under("verify", err)
	}
	r.answers, err = compileOutcome(&from.OutcomeConfig)
	return r, err
}

// ReadsAnswer reports whether the shop's answer can settle a purchase.
func (r *ReserveConfig) ReadsAnswer() bool { return len(r.Outcome) > 0 || r.Verify != nil }

// reserve takes the wanted units from the ledger.
func (c *call) reserve() *stock.Refusal {
	if c.route.reserve.checkOnly {
		return c.refuseAdditions()
	}
	if c.forwardAuth && c.client.Guest() {
		return needsUser
	}
	request, refusal := c.ledgerRequest()
	if refusal == nil {
		refusal = c.capDevice(&request)
	}
	if refusal != nil {
		return refusal
	}
	defer c.purchases.Add(-1)
	if c.purchases.Add(1) > maxPurchases {
		return refusalOf(stock.Busy)
	}
	if refusal = c.reserveOrQueue(&request); refusal == nil {
		c.useTurn()
	}
	return refusal
}

// reserveNow waits for the ledger's decision.
func (c *call) reserveNow(request *stock.Request) *stock.Refusal {
	claimed, refusal := c.precheck(request)
	if refusal != nil {
		return refusal
	}
	return c.commit(request, claimed)
}

// commit takes a request to the ledger, past the pre-check.
func (c *call) commit(request *stock.Request, claimed bool) *stock.Refusal {
	result, err := c.askLedger(request)
	if err != nil {
		return c.ledgerFailed(request, claimed, err)
	}
	if result.Refusal != nil {
		c.learn(result.Refusal)
		return result.Refusal
	}
	// A resend shows the reservation as it is now, which may be past this attempt.
	if result.Reservation.Attempt.ID != request.Attempt.ID && !c.route.reserve.respond && !c.dry {
		return refusalOf(stock.Busy)
	}
	c.granted(request, &result)
	return nil
}

func (c *call) ledgerRequest() (stock.Request, *stock.Refusal) {
	if len(c.client.Buyer()) == 0 {
		return stock.Request{}, refusalOf(Unidentified)
	}
	key, err := idempotencyKey.Value(&c.request)
	if err != nil {
		return stock.Request{}, unreadable(err)
	}
	request := stock.Request{
		ID:     stock.NewID(),
		Buyer:  string(c.client.Buyer()),
		Key:    string(key),
		Cart:   c.cart.key,
		Items:  c.items(),
		Caps:   c.rules.identity.Caps(&c.client),
		DryRun: c.dry,
	}
	return request, request.Check()
}

var idempotencyKey, _ = extract.ParseSource("header:Idempotency-Key")

func (c *call) askLedger(request *stock.Request) (stock.Result, error) {
	if !c.route.reserve.respond {
		request.Attempt = stock.Attempt{ID: request.ID, Deadline: time.Now().Add(sendWithin)}
		if sendBy := c.purchase.Attempt.Deadline; !sendBy.IsZero() && sendBy.Before(request.Attempt.Deadline) {
			request.Attempt.Deadline = sendBy // A cart's lock must outlast the answer.
		}
	}
	timeout := ledgerTimeout
	if c.dry && !c.explaining {
		timeout = dryTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return c.deps.Ledger.Reserve(ctx, *request)
}

// ledgerFailed cleans up after a request that the ledger did not answer.
func (c *call) ledgerFailed(request *stock.Request, claimed bool, err error) *stock.Refusal {
	if claimed {
		c.deps.View.Abandon(context.Background(), claimOf(request))
	}
	if errors.Is(err, stock.ErrBusy) {
		return refusalOf(stock.Busy)
	}
	c.deps.Log.Warn("the ledger did not decide a purchase", zap.String("route", c.route.name), zap.Error(err))
	// A hold that did commit ends by its timer. An ordered one has none.
	if request.Attempt.ID != "" && !c.dry && !errors.Is(err, stock.ErrUnreachable) {
		c.undoIfCommitted(*request, c.cart.reservation)
	}
	return refusalOf(stock.Unavailable)
}

// learn fetches the snapshot when the ledger, not Redis, was the first to say
// sold out, so that the storm is answered from memory without Redis too.
func (c *call) learn(refusal *stock.Refusal) {
	if product := c.shelf.Products()[refusal.SKU]; product != nil && refusal.Code == stock.SoldOut {
		_, _ = c.shelf.Fetch(product, 0) // The buyer's answer stands either way.
	}
}

func (c *call) granted(request *stock.Request, result *stock.Result) {
	switch {
	case !c.route.reserve.respond:
		c.result = forwarded
		c.purchase.carry(result.Reservation.ID, request.Attempt, &c.cart.reservation)
	case result.Replayed:
		c.result = replayed
		c.respond(fasthttp.StatusOK, &result.Reservation)
	default:
		c.result = reserved
		c.respond(fasthttp.StatusCreated, &result.Reservation)
	}
}

// buyersView is the part of a reservation that its buyer is shown.
type buyersView struct {
	ID        string       `json:"id"`
	State     stock.State  `json:"state"`
	Items     []stock.Item `json:"items"`
	ExpiresAt time.Time    `json:"expires_at"`
}

func (c *call) respond(status int, r *stock.Reservation) {
	if c.dry {
		return
	}
	body, _ := json.Marshal(buyersView{ID: r.ID, State: r.State, Items: r.Items, ExpiresAt: r.ExpiresAt})
	c.answer(status, "application/json", personal)
	c.response.SetBodyRaw(body)
}

package gateway

import (
	"fmt"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"stockgate/stockd/stock"
)

// The refusals that the gateway adds to the ledger's.
const (
	Unidentified      stock.Code = "unidentified"
	MethodNotAllowed  stock.Code = "method_not_allowed"
	Untrusted         stock.Code = "untrusted"
	Misdirected       stock.Code = "misdirected"
	RateLimited       stock.Code = "rate_limited"
	Banned            stock.Code = "banned"
	ChallengeRequired stock.Code = "challenge_required"
	Waiting           stock.Code = "waiting"
	BadSignature      stock.Code = "bad_signature"
	ShopFailed        stock.Code = "shop_failed"
	ShopTimeout       stock.Code = "shop_timeout"
	Lost              stock.Code = "lost"
)

// audience says who may read an answer from another origin.
type audience bool

const (
	anyone   audience = false
	personal audience = true // it says something about this buyer
)

// wording is how a code is put to a buyer.
type wording struct {
	status   int
	title    string
	audience audience
	// plain is the refusal with no details, shared so that it costs nothing.
	plain *stock.Refusal
	// saysAll marks a title that the ledger's detail would only repeat.
	saysAll bool
	// members is the code and the title as JSON, ready for a storm.
	members []byte
}

var wordings = completed(map[stock.Code]*wording{
	stock.BadRequest:     {title: "The request is not valid."},
	stock.NotFound:       {title: "There is nothing here."},
	stock.UnknownSKU:     {title: "This item is not in the sale."},
	stock.NotStarted:     {title: "The sale has not started yet.", saysAll: true},
	stock.Ended:          {title: "The sale has ended.", saysAll: true},
	stock.Paused:         {title: "The sale is paused.", saysAll: true},
	stock.SoldOut:        {title: "Sold out.", saysAll: true},
	stock.NotEnough:      {title: "There are not that many left.", saysAll: true},
	stock.BuyerLimit:     {title: "You have reached the limit for this item.", audience: personal},
	stock.InProgress:     {title: "Your purchase is being processed.", audience: personal},
	stock.AlreadyOrdered: {title: "You have already ordered this.", audience: personal},
	stock.KeyReused:      {title: "This Idempotency-Key was used for another request.", audience: personal},
	stock.WrongState:     {title: "Your reservation does not allow this.", audience: personal},
	stock.Conflict:       {title: "This conflicts with an earlier request.", audience: personal},
	stock.TooLarge:       {title: "The request is too large."},
	stock.Busy:           {title: "The sale is very busy. Please try again."},
	stock.Unavailable:    {title: "The sale is unavailable just now. Please try again."},
	Unidentified:         {status: http.StatusUnauthorized, title: "Please sign in first.", audience: personal},
	MethodNotAllowed:     {status: http.StatusMethodNotAllowed, title: "This method is not allowed here."},
	Untrusted:            {status: http.StatusForbidden, title: "This caller is not trusted."},
	Misdirected:          {status: http.StatusMisdirectedRequest, title: "The proxy must send this request to Stockgate itself."},
	RateLimited:          {status: http.StatusTooManyRequests, title: "Too many requests. Please wait a moment."},
	Banned:               {status: http.StatusForbidden, title: "Your requests are blocked.", audience: personal},
	ChallengeRequired:    {status: http.StatusForbidden, title: "Please pass a short check first."},
	Lost:                 {status: http.StatusGone, title: "Your request was lost, and nothing is held for it. Please try again.", audience: personal},
	Waiting:              {status: http.StatusForbidden, title: "You are in line. Please wait for your turn.", audience: personal},
	BadSignature:         {status: http.StatusUnauthorized, title: "The webhook is not signed as it should be."},
	ShopFailed:           {status: http.StatusBadGateway, title: "The shop did not answer."},
	ShopTimeout:          {status: http.StatusGatewayTimeout, title: "The shop did not answer in time."},
})

func completed(all map[stock.Code]*wording) map[stock.Code]*wording {
	for code, w := range all {
		if w.status == 0 {
			w.status = code.Status()
		}
		w.plain = &stock.Refusal{Code: code}
		w.members = gjson.AppendJSONString(fmt.Appendf(nil, `,"code":%q,"title":`, code), w.title)
	}
	return all
}

func refusalOf(code stock.Code) *stock.Refusal { return wordings[code].plain }

// wordingOf also covers a code from a stockd that is newer than this gateway.
func wordingOf(code stock.Code) *wording {
	if known, ok := wordings[code]; ok {
		return known
	}
	return wordings[stock.Conflict]
}

// codeOfStatus names a failure of the server or the proxy.
func codeOfStatus(status int) stock.Code {
	switch status {
	case http.StatusRequestEntityTooLarge, http.StatusRequestHeaderFieldsTooLarge:
		return stock.TooLarge
	case http.StatusBadGateway:
		return ShopFailed
	case http.StatusGatewayTimeout:
		return ShopTimeout
	case http.StatusServiceUnavailable:
		return stock.Busy
	case http.StatusInternalServerError:
		return stock.Unavailable
	default:
		return stock.BadRequest
	}
}

// seconds rounds up, so that a client who waits as told is not too early.
func seconds(wait time.Duration) int { return int((wait + time.Second - 1) / time.Second) }

package outbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"stockgate/stockd/stock"
)

const (
	defaultTimeout  = 10 * time.Second
	defaultAttempts = 36 // about a day
	defaultParallel = 16
	// maxAnswerBytes is how much of an answer is read to keep its connection.
	maxAnswerBytes = 64 << 10
)

// webhook posts events as https://www.standardwebhooks.com describes.
type webhook struct {
	url      string
	key      []byte
	attempts int
	client   *http.Client
	slots    *semaphore.Weighted
	inFlight sync.WaitGroup
}

func newWebhook(cfg WebhookConfig) (*webhook, error) {
	key, err := cfg.key()
	if err != nil {
		return nil, err
	}
	parallel := cmp.Or(cfg.Parallel, defaultParallel)
	return &webhook{
		url:      cfg.URL,
		key:      key,
		attempts: cmp.Or(cfg.Attempts, defaultAttempts),
		slots:    semaphore.NewWeighted(int64(parallel)),
		client: &http.Client{
			Timeout: cmp.Or(cfg.Timeout, defaultTimeout),
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				MaxIdleConnsPerHost: parallel,
				IdleConnTimeout:     time.Minute,
			},
			// Following one would turn the POST into a GET, whose 200 loses the event.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

func (w *webhook) send(ctx context.Context, batch []stock.Delivery, report chan<- outcome) {
	for _, delivery := range batch {
		if w.slots.Acquire(ctx, 1) != nil {
			return
		}
		w.inFlight.Go(func() {
			defer w.slots.Release(1)
			report <- outcome{delivery, w.post(context.WithoutCancel(ctx), delivery.Event)}
		})
	}
}

func (w *webhook) wait() {
	w.inFlight.Wait()
	w.client.CloseIdleConnections()
}

func (w *webhook) post(ctx context.Context, event stock.Event) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"User-Agent":        {"Stockgate"},
		"Webhook-Id":        {event.ID},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {w.sign(event.ID, timestamp, body)},
		// Present but empty, it lets net/http resend on a connection that had gone stale.
		"Idempotency-Key": nil,
	}
	response, err := w.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes)
	_ = response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return &statusError{status: response.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
}

func (w *webhook) sign(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, w.key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// withoutURL keeps a credential in the receiver's address out of logs and dead letters.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// statusError is an answer that is not a success.
type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the receiver answered %d %s", e.status, http.StatusText(e.status))
}

// isOutage is true for an answer that is about the receiver, not the event.
func (e *statusError) isOutage() bool {
	return e.status == http.StatusTooManyRequests || e.status >= http.StatusBadGateway
}

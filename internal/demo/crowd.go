package demo

import (
	"context"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

const (
	buyers      = 2000
	buyerClicks = 2
	bots        = 20
	botClicks   = 200
	requests    = buyers*buyerClicks + bots*botClicks

	// The buyers arrive over this time; the bots are there from the start.
	arrivals = 2 * time.Second
	// connections stays under the 256 open files that some systems allow.
	connections = 64

	won = "won"
)

// crowd counts the answers that its members get, by refusal code.
type crowd struct {
	url    string
	client fasthttp.Client

	mutex   sync.Mutex
	answers map[string]int
}

func sendCrowd(ctx context.Context, url string, out io.Writer) (map[string]int, error) {
	c := &crowd{url: url, answers: map[string]int{}}
	c.client.MaxConnsPerHost, c.client.MaxConnWaitTimeout = connections, time.Minute
	defer c.client.CloseIdleConnections()

	members, ctx := errgroup.WithContext(ctx)
	for i := range bots {
		members.Go(func() error { return c.visit(ctx, fmt.Sprint("bot-", i), 0, botClicks) })
	}
	for i := range buyers {
		members.Go(func() error {
			return c.visit(ctx, fmt.Sprint("buyer-", i), arrivals*time.Duration(i)/buyers, buyerClicks)
		})
	}
	done := make(chan error)
	go func() { done <- members.Wait() }()
	for {
		select {
		case err := <-done:
			c.showProgress(out)
			fmt.Fprint(out, "\n\n")
			return c.counted(), err
		case <-time.After(100 * time.Millisecond):
			c.showProgress(out)
		}
	}
}

func (c *crowd) visit(ctx context.Context, user string, delay time.Duration, clicks int) error {
	time.Sleep(delay)
	var request fasthttp.Request
	var response fasthttp.Response
	request.SetRequestURI(c.url)
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.Set("X-User", user)
	for range clicks {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := c.client.DoTimeout(&request, &response, time.Minute); err != nil {
			return fmt.Errorf("%s got no answer: %w", user, err)
		}
		answer := won
		if response.StatusCode() != fasthttp.StatusCreated {
			answer = gjson.GetBytes(response.Body(), "code").String()
		}
		c.mutex.Lock()
		c.answers[answer]++
		c.mutex.Unlock()
	}
	return nil
}

func (c *crowd) counted() map[string]int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return maps.Clone(c.answers)
}

func (c *crowd) showProgress(out io.Writer) {
	const width = 30
	answers, sent := c.counted(), 0
	for _, count := range answers {
		sent += count
	}
	bar := strings.Repeat("#", width*sent/requests)
	fmt.Fprintf(out, "\r[%-*s] %d/%d requests, %d sold", width, bar, sent, requests, answers[won])
}

package rig

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"stockgate/internal/testenv"
)

// client sends each request once, so that no resend hides a dropped connection.
var client = &fasthttp.Client{
	MaxConnsPerHost:           1 << 14,
	MaxIdemponentCallAttempts: 1,
	DisablePathNormalizing:    true,
	ReadBufferSize:            16 << 10,
}

// Answer is a response, or in Err the reason that none came.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	Err    error
}

// Field returns a value of the JSON body, by a path such as "items.0.sku".
func (a Answer) Field(path string) string { return gjson.GetBytes(a.Body, path).String() }

// Kind is the status with the refusal's code, if any: "201", "409 sold_out".
func (a Answer) Kind() string {
	if a.Err != nil {
		return a.Err.Error()
	}
	return strings.TrimSpace(strconv.Itoa(a.Status) + " " + a.Field("code"))
}

// Send makes one request, with headers written as "Name: value".
func Send(method, url, body string, headers ...string) Answer {
	var req fasthttp.Request
	var resp fasthttp.Response
	req.Header.SetMethod(method)
	req.SetRequestURI(url)
	req.SetBodyString(body)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	// A kept connection would fail the first request to a node that has restarted.
	req.SetConnectionClose()
	if err := client.DoTimeout(&req, &resp, testenv.Patience); err != nil {
		return Answer{Err: err}
	}
	answer := Answer{Status: resp.StatusCode(), Header: http.Header{}, Body: resp.Body()}
	for name, value := range resp.Header.All() {
		answer.Header.Add(string(name), string(value))
	}
	return answer
}

// Buy posts to url as a user who has a device of their own.
func Buy(url, user string, headers ...string) Answer {
	return Send(http.MethodPost, url, "", slices.Concat([]string{"X-User: " + user, "X-Device: device-of-" + user}, headers)...)
}

// Persist repeats a request for as long as the answer is `busy`, waiting as
// Retry-After says. Any other refusal is final.
func Persist(send func() Answer) Answer {
	for deadline := time.Now().Add(testenv.Patience); ; {
		answer := send()
		seconds, err := strconv.Atoi(answer.Header.Get("Retry-After"))
		if answer.Kind() != "503 busy" || err != nil || time.Now().After(deadline) {
			return answer
		}
		time.Sleep(time.Duration(seconds) * time.Second)
	}
}

// Crowd sends n requests at once, and returns their answers in order of i.
func Crowd(n int, send func(i int) Answer) []Answer {
	answers := make([]Answer, n)
	start := make(chan struct{})
	var crowd sync.WaitGroup
	for i := range n {
		crowd.Go(func() {
			<-start
			answers[i] = send(i)
		})
	}
	close(start)
	crowd.Wait()
	return answers
}

// Tally counts answers by their Kind.
func Tally(answers []Answer) map[string]int {
	tally := map[string]int{}
	for _, answer := range answers {
		tally[answer.Kind()]++
	}
	return tally
}

package proxy

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	maxAnswerHead = 32 << 10
	// maxInterim bounds the 1xx answers before the final one.
	maxInterim = 16

	// Two values of fasthttp's ContentLength.
	chunked    = -1
	untilClose = -2
)

// shopConn is one connection to the shop. fasthttp parses what it reads, but
// fasthttp's client is not used: it cannot tell whether a request left, does not
// check a connection before reusing it, and has one deadline for a whole stream.
type shopConn struct {
	conn     net.Conn
	upstream *upstream
	reader   *bufio.Reader
	answer   fasthttp.Response

	idleSince time.Duration // zero until its first request has ended
	heard     bool          // a byte of this answer has arrived
	spoiled   bool          // it can carry no further request
	readErr   error
	stream    *stream // set while a stream watches over the reads
}

func newShopConn(conn net.Conn, u *upstream) *shopConn {
	c := &shopConn{conn: conn, upstream: u}
	c.reader = bufio.NewReaderSize(c, maxAnswerHead)
	c.answer.Header.SetNoDefaultContentType(true)
	return c
}

// Read feeds c.reader.
func (c *shopConn) Read(p []byte) (int, error) {
	var n int
	if c.stream != nil {
		n, c.readErr = c.stream.readShop(p)
	} else {
		n, c.readErr = c.conn.Read(p)
	}
	c.heard = c.heard || n > 0
	return n, c.readErr
}

// readHead reads the status and headers of the final answer, past any interim ones.
func (c *shopConn) readHead() error {
	c.heard = false
	for range maxInterim {
		if err := c.answer.Header.Read(c.reader); err != nil {
			return answerError(err, c.readErr)
		}
		if status := c.answer.StatusCode(); status >= fasthttp.StatusOK || status == fasthttp.StatusSwitchingProtocols {
			return nil
		}
	}
	return errMalformed
}

// bodyLength is the length of the body that follows the head, or chunked, or untilClose.
func (c *shopConn) bodyLength(req *fasthttp.Request) int {
	status := c.answer.StatusCode()
	if req.Header.IsHead() || status == fasthttp.StatusNoContent || status == fasthttp.StatusNotModified {
		return 0
	}
	return c.answer.Header.ContentLength()
}

// body returns the answer's body without its framing.
func (c *shopConn) body() io.Reader {
	c.answer.StreamBody = true
	_ = c.answer.ReadBody(c.reader, 0) // For a stream it reads nothing and cannot fail.
	return c.answer.BodyStream()
}

// hasShortBody reports whether the body is better copied than streamed.
func (c *shopConn) hasShortBody(length int) bool {
	if length != chunked {
		return length >= 0 && length <= smallBody
	}
	// Many servers send even the shortest answer in chunks, all in one packet.
	rest, _ := c.reader.Peek(min(c.reader.Buffered(), smallBody))
	for {
		line, after, _ := bytes.Cut(rest, crlf)
		size, err := strconv.ParseUint(string(line), 16, 16)
		if err != nil || int(size)+len(crlf) > len(after) {
			return false
		}
		if size == 0 {
			return bytes.HasPrefix(after, crlf)
		}
		rest = after[int(size)+len(crlf):]
	}
}

// readWhole reads the body, puts the answer into resp, and gives up the connection.
func (c *shopConn) readWhole(req *fasthttp.Request, resp *fasthttp.Response) error {
	if err := c.readBody(c.bodyLength(req), resp); err != nil {
		resp.ResetBody()
		c.close()
		return err
	}
	copyAnswerHead(&resp.Header, &c.answer.Header)
	if length := c.answer.Header.ContentLength(); req.Header.IsHead() && length >= 0 {
		resp.Header.SetContentLength(length)
	}
	c.release()
	return nil
}

func (c *shopConn) readBody(length int, resp *fasthttp.Response) error {
	if length > maxBuffered {
		return errAnswerSize
	}
	if length >= 0 && length <= maxAnswerHead {
		body, err := c.reader.Peek(length)
		if err != nil {
			return answerError(err, c.readErr)
		}
		resp.SetBody(body)
		_, err = c.reader.Discard(length)
		return err
	}
	resp.ResetBody()
	n, err := relay(resp.BodyWriter(), io.LimitReader(c.body(), maxBuffered+1))
	if err != nil {
		return answerError(err, c.readErr)
	}
	if n > maxBuffered {
		return errAnswerSize
	}
	return nil
}

// release returns the connection, whose answer has been read to its end, to the pool.
func (c *shopConn) release() {
	c.answer.ResetBody()
	c.stream = nil
	// Bytes beyond the answer would be taken for the next client's answer.
	if c.spoiled || c.readErr != nil || c.answer.ConnectionClose() || c.reader.Buffered() > 0 {
		c.close()
		return
	}
	c.upstream.putIdle(c)
}

// close never blocks, and may be called from any goroutine.
func (c *shopConn) close() { _ = socketOf(c.conn).Close() }

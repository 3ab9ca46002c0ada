package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"stockgate/stockd/stock"
)

const recordColumns = "id, revision, stage, due_at, sku_hash, owner_hash, repeat_hash, buyer, items, " +
	"expires_at, created_at, updated_at, events, attempt_id, order_id, reason, details"

var recordTable = newTable("reservations", recordColumns, map[string]any{
	"revision": int64(1), "stage": int64(stageHeld), "repeat_hash": nil, "updated_at": nil, "events": int64(1),
	"attempt_id": "", "order_id": "", "reason": "", "details": nil,
})

// stage is a reservation's state together with what it waits for, so that one
// index serves every timer and every list.
type stage int64

const (
	stageHeld stage = iota + 1
	stageAtShop
	stageOrdered
	stageNeedsRefund
	stageSold
	stageReleased
)

func (s stage) state() stock.State {
	switch s {
	case stageHeld:
		return stock.Held
	case stageAtShop, stageOrdered:
		return stock.Ordered
	case stageSold:
		return stock.Sold
	}
	return stock.Released
}

func stageOf(r *stock.Record) (stage, time.Time) {
	switch {
	case r.State == stock.Held:
		return stageHeld, r.ExpiresAt
	case r.Attempt.ID != "":
		return stageAtShop, r.Attempt.Deadline
	case r.State == stock.Ordered:
		return stageOrdered, r.ExpiresAt
	case r.State == stock.Sold:
		return stageSold, r.UpdatedAt
	case r.NeedsRefund:
		return stageNeedsRefund, r.UpdatedAt
	}
	return stageReleased, r.UpdatedAt
}

// amongStages is the SQL for a test of the stage.
func amongStages(stages ...stage) string {
	numbers := make([]string, len(stages))
	for i, s := range stages {
		numbers[i] = strconv.Itoa(int(s))
	}
	return "stage IN (" + strings.Join(numbers, ",") + ")"
}

// The kinds of text that are indexed by their hash.
const (
	bySKU   = 's'
	byBuyer = 'b'
	byCart  = 'c'
	byKey   = 'k'
	byOrder = 'o'
)

// hash keeps indexes narrow. Rows that are found by it are always compared in
// full, and nobody can choose a text to collide with another's.
func hash(kind byte, texts ...string) int64 {
	input := append(make([]byte, 0, 128), kind)
	for _, text := range texts {
		input = append(binary.AppendUvarint(input, uint64(len(text))), text...)
	}
	sum := sha256.Sum256(input)
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func shortHash(kind byte, text string) int64 { return hash(kind, text) >> 32 }

func ownerHash(buyer, cart string) int64 {
	if cart != "" {
		return shortHash(byCart, cart)
	}
	return shortHash(byBuyer, buyer)
}

func repeatHash(repeat stock.Repeat) int64 { return hash(byKey, repeat.Buyer, repeat.Key, repeat.Cart) }

// tagsOf lists what leads to a record besides the indexes of its own row.
func tagsOf(r *stock.Record) []int64 {
	var tags []int64
	for _, line := range r.Lines[1:] {
		tags = append(tags, hash(bySKU, line.SKU))
	}
	if r.OrderID != "" {
		tags = append(tags, hash(byOrder, r.OrderID))
	}
	if r.Cart != "" {
		tags = append(tags, hash(byBuyer, r.Buyer))
	}
	return tags
}

func recordValues(r *stock.Record, revision int64) values {
	stage, due := stageOf(r)
	var repeat, updated, details any
	if !r.UpdatedAt.Equal(r.CreatedAt) {
		updated = r.UpdatedAt.UnixMicro()
	}
	if by := r.Repeat(); by != (stock.Repeat{}) {
		repeat = repeatHash(by)
	}
	if r.Key != "" || r.Cart != "" || r.Caps != nil || r.Refunds != nil {
		details = encode(r.Details)
	}
	return values{
		r.ID, revision, int64(stage), due.UnixMicro(), shortHash(bySKU, r.Lines[0].SKU), ownerHash(r.Buyer, r.Cart), repeat,
		r.Buyer, encodeLines(r.Lines), r.ExpiresAt.UnixMicro(), r.CreatedAt.UnixMicro(), updated,
		r.Events, r.Attempt.ID, r.OrderID, r.Reason, details,
	}
}

// encode writes JSON. These types hold only text, numbers and times whose
// years have been checked, so it cannot fail.
func encode[T stock.Details | stock.Settings | stock.Offer | stock.Event](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

const readColumns = "id, revision, stage, due_at, buyer, items, expires_at, created_at, COALESCE(updated_at, created_at), " +
	"events, attempt_id, order_id, reason, details"

func scanRecords(use func(r *stock.Record, revision int64)) scanner {
	var read stock.Record
	var revision, at, due, expires, created, updated int64
	var items string
	var details []byte
	return scanner{
		fields: []any{
			&read.ID, &revision, &at, &due, &read.Buyer, &items, &expires, &created, &updated,
			&read.Events, &read.Attempt.ID, &read.OrderID, &read.Reason, &details,
		},
		use: func() (err error) {
			r := read
			r.State, r.NeedsRefund = stage(at).state(), stage(at) == stageNeedsRefund
			r.ExpiresAt, r.CreatedAt, r.UpdatedAt = fromMicros(expires), fromMicros(created), fromMicros(updated)
			if stage(at) == stageAtShop {
				r.Attempt.Deadline = fromMicros(due)
			}
			if r.Lines, err = decodeLines(items); err == nil && details != nil {
				err = json.Unmarshal(details, &r.Details)
			}
			if err != nil {
				return fmt.Errorf("read reservation %q: %w", r.ID, err)
			}
			use(&r, revision)
			return nil
		},
	}
}

func fromMicros(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

func (s session) loadRecords(each scanner, ids []string) error {
	return queryIn(s, each, "SELECT "+readColumns+" FROM reservations"+s.Primary+" WHERE id IN "+list, ids)
}

// encodeLines ends each field with a tab and each line with a newline, which
// no SKU or sale can have in its name.
func encodeLines(lines []stock.Line) string {
	text := make([]byte, 0, 64)
	for _, line := range lines {
		text = append(append(text, line.SKU...), '\t')
		text = append(append(text, line.Sale...), '\t')
		for _, number := range [...]int64{line.Quantity, line.Round, line.Refunded, line.Restocked} {
			text = append(strconv.AppendInt(text, number, 10), '\t')
		}
		text = append(text, '\n')
	}
	return string(text)
}

func decodeLines(text string) ([]stock.Line, error) {
	var lines []stock.Line
	for rest := range strings.Lines(text) {
		var line stock.Line
		line.SKU, rest, _ = strings.Cut(rest, "\t")
		line.Sale, rest, _ = strings.Cut(rest, "\t")
		for _, number := range [...]*int64{&line.Quantity, &line.Round, &line.Refunded, &line.Restocked} {
			var field string
			var err error
			field, rest, _ = strings.Cut(rest, "\t")
			if *number, err = strconv.ParseInt(field, 10, 64); err != nil {
				return nil, err
			}
		}
		lines = append(lines, line)
	}
	if lines == nil {
		return nil, errors.New("it has no items")
	}
	return lines, nil
}

// skusIn returns the SKUs of encoded lines, sorted.
func skusIn(items string) []string {
	var names []string
	for line := range strings.Lines(items) {
		name, _, _ := strings.Cut(line, "\t")
		names = append(names, name)
	}
	return names
}

// holderKey starts with the round, so that a round's holders lie together.
func holderKey(holder stock.Holder) string {
	return strconv.FormatInt(holder.Round, 10) + ":" + string(holder.Kind) + holder.Name
}

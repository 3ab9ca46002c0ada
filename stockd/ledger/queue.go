package ledger

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"stockgate/stockd/stock"
)

const (
	maxBatch = 1000
	// maxQueue bounds one lane, and maxWaiting all of them.
	maxQueue   = 16_384
	maxWaiting = 4 * maxQueue
	// maxSideLanes is how many side lanes use the database at once. It leaves
	// connections for the main lane however many rows are stuck.
	maxSideLanes = 16
	// contentionMemory is how long a row that was found locked keeps its own lane.
	contentionMemory = time.Second
)

// The keys of lanes that belong to no SKU.
const (
	mainLane   = ""
	locateLane = "\n"
)

// lane is a queue with at most one transaction in flight.
//
// The main lane takes every SKU whose row can be locked at once, so a sale of
// many SKUs still commits in large batches. It never waits for a stock row. A
// SKU whose row is locked elsewhere, or whose strategy takes no lock first,
// gets a side lane, where a wait holds up only the requests that name it.
type lane struct {
	key string
	// skus are those whose rows this lane waits for, sorted.
	skus []string
	jobs []*job
}

// apart says why a SKU stays out of the main lane.
type apart struct {
	strategy    stock.Strategy
	lockedUntil time.Time
}

type queues struct {
	mu        sync.Mutex
	lanes     map[string]*lane
	apart     map[string]apart
	closed    bool
	running   sync.WaitGroup
	sideTurns chan struct{}
}

// enqueue puts jobs in their lanes, and starts those that were idle. Only new
// jobs are shed: one that changes lanes has been accepted already.
func (l *Ledger) enqueue(jobs []*job, isNew bool) {
	q := &l.queues
	var shed []*job
	q.mu.Lock()
	full := q.closed || l.counts.waiting.Load() > maxWaiting
	for _, j := range jobs {
		key, skus := q.route(j)
		to := q.lanes[key]
		if isNew && (full || to != nil && len(to.jobs) >= maxQueue) {
			shed = append(shed, j)
			continue
		}
		if to == nil {
			to = &lane{key: key, skus: skus}
			q.lanes[key] = to
			q.running.Go(func() { l.drain(to) })
		}
		to.jobs = append(to.jobs, j)
	}
	q.mu.Unlock()
	l.fail(shed, stock.ErrBusy)
}

func (q *queues) route(j *job) (key string, skus []string) {
	if j.skus == nil {
		return locateLane, nil
	}
	for _, sku := range j.skus {
		why, isApart := q.apart[sku]
		if isApart && why.strategy == "" && time.Now().After(why.lockedUntil) {
			delete(q.apart, sku)
			isApart = false
		}
		if isApart || slices.Contains(j.waitsFor, sku) {
			skus = append(skus, sku)
		}
	}
	return strings.Join(skus, "\n"), skus
}

// markLocked sends a SKU's next jobs to a side lane.
func (q *queues) markLocked(skus []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, sku := range skus {
		q.apart[sku] = apart{q.apart[sku].strategy, time.Now().Add(contentionMemory)}
	}
}

// learn notes the strategies that a batch has read. Any guard is correct for
// any SKU, so a new strategy can take over with the next batch.
func (q *queues) learn(rows map[string]*skuRow) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for name, row := range rows {
		why, isApart := q.apart[name]
		if why.strategy = row.settings.Strategy; why.strategy == stock.ForUpdate {
			why.strategy = ""
		}
		if isApart || why.strategy != "" {
			q.apart[name] = why
		}
	}
}

// strategies returns those of the SKUs' strategies that are not for_update.
func (q *queues) strategies(skus []string) map[string]stock.Strategy {
	q.mu.Lock()
	defer q.mu.Unlock()
	strategies := map[string]stock.Strategy{}
	for _, sku := range skus {
		if strategy := q.apart[sku].strategy; strategy != "" {
			strategies[sku] = strategy
		}
	}
	return strategies
}

// take returns the lane's next batch. With none, the lane is gone.
func (q *queues) take(from *lane) []*job {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(from.jobs), maxBatch)
	if n == 0 {
		delete(q.lanes, from.key)
	}
	jobs := from.jobs[:n:n]
	from.jobs = from.jobs[n:]
	return jobs
}

func (l *Ledger) drain(from *lane) {
	for more := true; more; {
		if from.skus != nil {
			l.queues.sideTurns <- struct{}{}
		}
		jobs := l.queues.take(from)
		more = len(jobs) > 0
		if from.key == locateLane {
			l.locate(jobs)
		} else {
			l.settle(from, jobs)
		}
		if from.skus != nil {
			<-l.queues.sideTurns
		}
	}
}

// locate finds the SKUs of changes, which decide their lanes.
func (l *Ledger) locate(jobs []*job) {
	if jobs = l.shed(jobs); len(jobs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.options.MaxWait)
	defer cancel()
	s := l.db.read(ctx)
	s.on = l.db.writer // a report may be using every connection for reads
	var id, items string
	skus := make(map[string][]string, len(jobs))
	err := queryIn(s, scan(func() { skus[id] = skusIn(items) }, &id, &items),
		"SELECT id, items FROM reservations"+s.Primary+" WHERE id IN "+list, idsOf(jobs))
	if err != nil {
		l.fail(jobs, l.explain(err))
		return
	}
	var found, missing []*job
	for _, j := range jobs {
		if j.skus = skus[j.id]; j.skus != nil {
			found = append(found, j)
		} else {
			j.result.Refusal = stock.NoSuchReservation()
			missing = append(missing, j)
		}
	}
	l.finish(missing, nil)
	l.enqueue(found, false)
}

func idsOf(jobs []*job) []string {
	ids := make([]string, len(jobs))
	for i, j := range jobs {
		ids[i] = j.id
	}
	return ids
}

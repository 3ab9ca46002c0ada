package room

import "encoding/binary"

const (
	epochBytes, personBytes = 10, 16
	// A payload is the epoch, the person, the number, the time of issue and a flag.
	ticketBytes = epochBytes + personBytes + 8 + 8 + 1
	// maxToken is above the length of any sealed ticket.
	maxToken = 128
)

// person stands for a buyer in Redis and on a ticket, without naming them.
type person [personBytes]byte

// Ticket is one person's place in one line.
type Ticket struct {
	epoch  [epochBytes]byte
	person person
	number int64
	issued int64 // on Redis's clock, in milliseconds
	// pass means that a gateway has seen its turn come, which another may not have yet.
	pass bool
}

func (r *Room) personOf(buyer []byte) person {
	token := r.people.Seal(nil, buyer)
	return person(token[len(token)-personBytes:])
}

// Owns reports whether the ticket was given to this buyer.
func (r *Room) Owns(buyer []byte, t *Ticket) bool { return r.personOf(buyer) == t.person }

// Seal appends the ticket as a client keeps it.
func (r *Room) Seal(dst []byte, t *Ticket) []byte {
	payload := append(append(make([]byte, 0, ticketBytes), t.epoch[:]...), t.person[:]...)
	payload = binary.BigEndian.AppendUint64(payload, uint64(t.number))
	payload = binary.BigEndian.AppendUint64(payload, uint64(t.issued))
	if t.pass {
		return r.tickets.Seal(dst, append(payload, 1))
	}
	return r.tickets.Seal(dst, append(payload, 0))
}

// Open reads a ticket that any gateway sealed for this room.
func (r *Room) Open(token []byte) (t Ticket, ok bool) {
	if len(token) == 0 || len(token) > maxToken {
		return t, false
	}
	var buffer [maxToken]byte
	payload, ok := r.tickets.Open(buffer[:0], token)
	if !ok || len(payload) != ticketBytes {
		return t, false
	}
	payload = payload[copy(t.epoch[:], payload):]
	payload = payload[copy(t.person[:], payload):]
	t.number, t.issued = int64(binary.BigEndian.Uint64(payload)), int64(binary.BigEndian.Uint64(payload[8:]))
	t.pass = payload[16] == 1
	return t, true
}

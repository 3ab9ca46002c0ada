package app

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"stockgate/gateway"
	"stockgate/gateway/room"
	"stockgate/stockd"
)

// RoomsPath is the admin call that describes the waiting rooms.
const RoomsPath = "/v1/gateway/rooms"

// Rooms is the answer of RoomsPath.
type Rooms struct {
	Rooms []room.Stats `json:"rooms"`
}

func (a *App) mountRooms() {
	a.Node.Metrics.MustRegister(roomCollector{a.Gateway})
	a.mount("GET "+RoomsPath, func(w http.ResponseWriter, _ *http.Request) error {
		return stockd.Reply(w, Rooms{a.Gateway.Rooms()}, nil)
	})
	a.mount("POST "+RoomsPath+"/{name}/clear", func(w http.ResponseWriter, r *http.Request) error {
		err := a.Gateway.ClearRoom(r.Context(), r.PathValue("name"))
		return stockd.Reply(w, Rooms{a.Gateway.Rooms()}, err)
	})
}

var (
	roomWaiting = prometheus.NewDesc("stockgate_room_waiting",
		"People in line who have not been called. Every gateway reports the whole line.", []string{"room"}, nil)
	roomTurns = prometheus.NewDesc("stockgate_room_turns",
		"Turns that are neither used nor lapsed.", []string{"room"}, nil)
	roomAdmittedTotal = prometheus.NewDesc("stockgate_room_admitted_total",
		"People called since the line began.", []string{"room"}, nil)
)

type roomCollector struct{ gateway *gateway.Gateway }

// Describe sends nothing: the rooms change with a reload.
func (roomCollector) Describe(chan<- *prometheus.Desc) {}

func (c roomCollector) Collect(metrics chan<- prometheus.Metric) {
	for _, r := range c.gateway.Rooms() {
		metrics <- prometheus.MustNewConstMetric(roomWaiting, prometheus.GaugeValue, float64(r.Waiting), r.Name)
		metrics <- prometheus.MustNewConstMetric(roomTurns, prometheus.GaugeValue, float64(r.Turns), r.Name)
		metrics <- prometheus.MustNewConstMetric(roomAdmittedTotal, prometheus.CounterValue, float64(r.Admitted), r.Name)
	}
}

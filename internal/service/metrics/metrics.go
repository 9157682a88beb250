// Package metrics owns /metrics: the service's status under Prometheus's names. No label carries event data.
package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cepd/cepd/internal/service/model"
)

// Handler answers each scrape from one status, so that matching pays nothing for metrics in between.
func Handler(status func() model.Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(status), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector func() model.Status

// Describe sends nothing, which leaves the collector unchecked: its series come and go with the rules.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	status := c()
	serviceFigures.collect(out, status)
	if status.Cluster != "" {
		clusterFigures.collect(out, status)
	}
	if status.Reload != nil {
		reloadFigures.collect(out, *status.Reload)
	}
	if status.Upload != nil {
		uploadFigures.collect(out, *status.Upload)
	}
	for _, source := range status.Sources {
		labels := []string{source.Name}
		if source.Partition != nil {
			labels = append(labels, strconv.Itoa(*source.Partition))
		}
		sourceFigures.collect(out, source, labels...)
		if source.Watermark != nil {
			watermarkFigures.collect(out, *source.Watermark, labels...)
		}
		if source.Checkpoints.Last != nil {
			checkpointFigures.collect(out, *source.Checkpoints.Last, labels...)
		}
	}
	for _, sink := range status.Sinks {
		sinkFigures.collect(out, sink, sink.Name)
	}
	for _, rule := range status.Rules {
		ruleFigures.collect(out, rule, rule.ID, rule.Source)
	}
}

// figure is one metric of a T.
type figure[T any] struct {
	name, help string
	value      func(T) float64
}

// figures are metrics with the same labels. One whose name ends in _total is a counter, and the others are gauges.
type figures[T any] []described[T]

type described[T any] struct {
	// partitioned is desc with the label partition after the others.
	desc, partitioned *prometheus.Desc
	labels            int
	kind              prometheus.ValueType
	value             func(T) float64
}

func describe[T any](prefix string, labels []string, list []figure[T]) (all figures[T]) {
	for _, f := range list {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(f.name, "_total") {
			kind = prometheus.CounterValue
		}
		all = append(all, described[T]{
			desc: prometheus.NewDesc(prefix+f.name, f.help, labels, nil), labels: len(labels), kind: kind, value: f.value,
			partitioned: prometheus.NewDesc(prefix+f.name, f.help, slices.Concat(labels, []string{"partition"}), nil),
		})
	}
	return all
}

func (all figures[T]) collect(out chan<- prometheus.Metric, of T, labels ...string) {
	for _, f := range all {
		if len(labels) > f.labels {
			f.desc = f.partitioned
		}
		metric, err := prometheus.NewConstMetric(f.desc, f.kind, f.value(of), labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(f.desc, err)
		}
		out <- metric
	}
}

// Package metrics serves /metrics: the service's status under Prometheus's names. No label carries event data.
// To add a metric, add a line to a table in definitions.go.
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
	serviceMetrics.collect(out, status)
	if status.Cluster != "" {
		clusterMetrics.collect(out, status)
	}
	if status.Reload != nil {
		reloadMetrics.collect(out, *status.Reload)
	}
	if status.Upload != nil {
		uploadMetrics.collect(out, *status.Upload)
	}
	for _, source := range status.Sources {
		labels := []string{source.Name}
		if source.Partition != nil {
			labels = append(labels, strconv.Itoa(*source.Partition))
		}
		sourceHealthMetrics.collect(out, source, labels...)
		if source.Stream == "" && source.Error != "" {
			continue
		}
		sourceMetrics.collect(out, source, labels...)
		if source.Watermark != nil {
			watermarkMetrics.collect(out, *source.Watermark, labels...)
		}
		if source.Checkpoints.Last != nil {
			checkpointMetrics.collect(out, *source.Checkpoints.Last, labels...)
		}
	}
	for _, sink := range status.Sinks {
		sinkMetrics.collect(out, sink, sink.Name)
	}
	for _, rule := range status.Rules {
		ruleMetrics.collect(out, rule, rule.ID, rule.Source)
	}
}

// definition is one metric of a T.
type definition[T any] struct {
	name, help string
	value      func(T) float64
}

// metricSet is metrics with the same labels. A metric whose name ends in _total is a counter, and the others are gauges.
type metricSet[T any] []metric[T]

type metric[T any] struct {
	// partitioned is desc with one more label, "partition".
	desc, partitioned *prometheus.Desc
	labels            int
	kind              prometheus.ValueType
	value             func(T) float64
}

func newMetricSet[T any](prefix string, labels []string, list []definition[T]) (all metricSet[T]) {
	for _, f := range list {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(f.name, "_total") {
			kind = prometheus.CounterValue
		}
		all = append(all, metric[T]{
			desc: prometheus.NewDesc(prefix+f.name, f.help, labels, nil), labels: len(labels), kind: kind, value: f.value,
			partitioned: prometheus.NewDesc(prefix+f.name, f.help, slices.Concat(labels, []string{"partition"}), nil),
		})
	}
	return all
}

func (all metricSet[T]) collect(out chan<- prometheus.Metric, of T, labels ...string) {
	for _, f := range all {
		if len(labels) > f.labels {
			f.desc = f.partitioned
		}
		sample, err := prometheus.NewConstMetric(f.desc, f.kind, f.value(of), labels...)
		if err != nil {
			sample = prometheus.NewInvalidMetric(f.desc, err)
		}
		out <- sample
	}
}

openapi: 3.0.3
info:
  title: cepd
  version: "1"
  description: |
    Complex event processing on NATS. A change of rules or lists is all or nothing, and is answered once it is durable
    and in effect. Counters start with the process. An unknown query parameter is a 400. x-right is the right that a token needs.
    Rules and lists are YAML or JSON, whatever their Content-Type. A request has 10 seconds for its headers and a minute for its body.
security:
  - bearer: []
  - {}

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process runs
      security: []
      responses:
        "200": {$ref: "#/components/responses/Verdict"}
        default: {$ref: "#/components/responses/Error"}
  /readyz:
    get:
      operationId: readiness
      summary: Whether every source can read and write NATS
      description: It also fails while a source recovers, or has been at one batch for 3 seconds. In a cluster it is the node's own.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Verdict"}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      x-right: read
      summary: Metrics for Prometheus
      responses:
        "200":
          description: The text format.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /openapi.yaml:
    get:
      operationId: openAPI
      x-right: read
      summary: This document
      responses:
        "200":
          description: OpenAPI 3.0.
          content:
            application/yaml:
              schema: {type: object}
        default: {$ref: "#/components/responses/Error"}
  /rules.schema.json:
    get:
      operationId: ruleSchema
      x-right: read
      summary: The JSON Schema of rule files
      responses:
        "200":
          description: A JSON Schema.
          content:
            application/json:
              schema: {type: object}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      operationId: status
      x-right: read
      summary: How far each source has come, and each rule's health
      description: >-
        It answers within a second, however busy a source is. A source's counters start again when it moves to another node or
        is interrupted. The rules of a source that is recovering have no figures.
      responses:
        "200":
          description: The status.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        default: {$ref: "#/components/responses/Error"}
  /v1/whoami:
    get:
      operationId: whoami
      x-right: any
      summary: The name and the rights of the caller's token
      responses:
        "200":
          description: Where no token is configured, the caller is anonymous and has every right.
          content:
            application/json:
              schema:
                type: object
                required: [name, can, rules]
                properties:
                  name: {type: string}
                  can: {type: array, items: {type: string, enum: [publish, read, silence, edit, admin]}, description: An admin has all.}
                  rules: {type: array, items: {type: string}, description: "Patterns, with * for any characters, that narrow edit and silence. None means all."}
        default: {$ref: "#/components/responses/Error"}
  /v1/audit:
    get:
      operationId: listChanges
      x-right: read
      summary: Who has changed which rule, list, entry, pause or silence
      description: Refused requests, dry runs, and entries and silences that run out are not recorded.
      parameters:
        - {name: target, in: query, description: A rule's id also picks the silences of that rule., schema: {type: string}}
        - {name: kind, in: query, description: The first part of an action., schema: {type: string}}
        - {name: action, in: query, schema: {type: string}}
        - {name: by, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/After"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The newest first.
          content:
            application/json:
              schema:
                type: object
                required: [changes, next]
                properties:
                  changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
                  next: {type: string, description: Empty on the last page.}
                  since: {type: string, format: date-time, description: Set once old changes have been dropped. None after it is missing.}
        default: {$ref: "#/components/responses/Error"}
  /v1/events:
    post:
      operationId: postEvents
      x-right: publish
      summary: Store events
      description: >-
        A request with headers that begin with ce- is one CloudEvent in binary mode, unless its Content-Type begins with
        application/cloudevents. Those headers are percent-decoded and stored with the event, with their names in lower case.
        Content-Type is stored as ce-datacontenttype.
        An object without a usable time is stored, and becomes an invalid record.
      parameters:
        - name: subject
          in: query
          description: >-
            One that a source reads. Needed where there are several sources. By default it is the source's first subject, with http
            for each wildcard, and with each event's own token where the source has partitions.
          schema: {type: string}
        - name: eventsAt
          in: query
          description: The field of each object whose elements are the events, such as Records. By default it is the source's eventsAt.
          schema: {type: string}
        - {name: ce-specversion, in: header, description: That of a CloudEvent in binary mode., schema: {type: string}}
      requestBody:
        description: >-
          One object, an array of objects or JSON Lines, up to 32 MiB and 500,000 events once unpacked. It may be gzip, UTF-16
          or Windows-1252, with no Content-Encoding. For a binary CloudEvent, one object or nothing.
          A source with the format text or logfmt takes lines of text, and one that does not fit becomes an invalid record.
        content:
          application/json:
            schema:
              oneOf:
                - {type: object}
                - {type: array, items: {type: object}}
          application/jsonl:
            schema: {type: string}
          text/plain:
            schema: {type: string}
      responses:
        "200":
          description: JetStream has stored them all.
          content:
            application/json:
              schema:
                type: object
                required: [stored]
                properties:
                  stored: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /v1/records:
    get:
      operationId: listRecords
      x-right: read
      summary: A page of records, oldest first
      description: >-
        key, since, until and match use an index, and cover the whole stream. A search waits while that index is built, as on a
        new node. A record without a time counts as when it was stored. An after past the stream's end starts over.
      parameters:
        - $ref: "#/components/parameters/Kind"
        - $ref: "#/components/parameters/OfRule"
        - $ref: "#/components/parameters/After"
        - {name: before, in: query, description: The previous of an earlier reply., schema: {$ref: "#/components/schemas/Cursor"}}
        - $ref: "#/components/parameters/OfKey"
        - {name: match, in: query, description: Gives the reminders and the resolved record of the match with this id., schema: {type: string}}
        - {name: since, in: query, description: "The earliest time of a record: a duration such as 24h, or a time.", schema: {type: string}}
        - {name: until, in: query, description: The latest time of a record., schema: {type: string, format: date-time}}
        - {name: newest, in: query, description: Gives the last records in place of the first., schema: {type: boolean}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The page. It ends early at 8 MiB, or when other readers hold much memory.
          content:
            application/json:
              schema:
                type: object
                required: [records, next, previous]
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Record"}}
                  next: {$ref: "#/components/schemas/Cursor"}
                  previous: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/records/{id}:
    get:
      operationId: getRecord
      x-right: read
      summary: One stored record
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The record.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record"}
        default: {$ref: "#/components/responses/Error"}
  /v1/records/stream:
    get:
      operationId: followRecords
      x-right: read
      summary: Records as they are stored, as server-sent events
      description: >-
        Without after, it begins with the next new record. At most 256 streams can be open. A client that reads nothing for
        30 seconds is disconnected, or after a second if another waits for its memory, and can resume where it was.
      parameters:
        - $ref: "#/components/parameters/Kind"
        - $ref: "#/components/parameters/OfRule"
        - $ref: "#/components/parameters/After"
        - {name: Last-Event-ID, in: header, description: Where to resume. It beats after., schema: {$ref: "#/components/schemas/Cursor"}}
      responses:
        "200":
          description: >-
            Each event has a cursor as its id, and a record as its data. One without data shows that the stream is alive.
            With Accept: text/event-stream, a 503 becomes a stream without events that tells the client when to try again.
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/alerts:
    get:
      operationId: listAlerts
      x-right: read
      summary: A page of what is firing, newest first
      description: The alerts of shadow rules come only with rule. It answers 503 while a source cannot say what it has.
      parameters:
        - $ref: "#/components/parameters/OfRule"
        - $ref: "#/components/parameters/OfKey"
        - {name: match, in: query, description: Gives the alert that the match with this id began., schema: {type: string}}
        - {name: after, in: query, description: The next of an earlier reply., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                required: [alerts, next, total]
                properties:
                  alerts: {type: array, items: {$ref: "#/components/schemas/Alert"}}
                  next: {type: string, description: Empty on the last page.}
                  total: {type: integer, description: "How many alerts the rules that were asked for have, whatever their keys."}
        default: {$ref: "#/components/responses/Error"}
  /v1/silences:
    get:
      operationId: listSilences
      x-right: read
      summary: The silences in force, newest first
      responses:
        "200":
          description: The silences.
          content:
            application/json:
              schema:
                type: object
                required: [silences]
                properties:
                  silences: {type: array, items: {$ref: "#/components/schemas/Silence"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: addSilence
      x-right: silence
      summary: Keep the sinks from sending some records for a time
      description: Past 1,000 silences in force, or 384 KiB of them, it answers 409.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: It needs at least one of rule, key and labels.
              required: [for]
              additionalProperties: false
              properties:
                rule: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/RecordKey"}
                labels: {$ref: "#/components/schemas/Labels"}
                for: {type: string, description: "A duration such as 2h, of at most 365d."}
                comment: {type: string}
      responses:
        "201":
          description: The silence, which now holds for every sink.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Silence"}
        default: {$ref: "#/components/responses/Error"}
  /v1/silences/{id}:
    delete:
      operationId: endSilence
      x-right: silence
      summary: End a silence now
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The silence, with its new end.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Silence"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules:
    get:
      operationId: listRules
      x-right: read
      summary: Every rule, with its text and its health
      responses:
        "200":
          description: The rules, by id.
          content:
            application/json:
              schema:
                type: object
                required: [rules]
                properties:
                  rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putRules
      x-right: edit
      summary: Add or replace the rules and lists of whole files
      parameters:
        - $ref: "#/components/parameters/DryRun"
        - {name: prune, in: query, description: Deletes the API's rules that are not in the body., schema: {type: boolean}}
        - {name: scope, in: query, description: "Patterns, with commas between, that narrow prune beyond the token's rules.", schema: {type: string}}
        - {name: diff, in: query, description: Adds differences to the reply., schema: {type: boolean}}
      requestBody:
        required: true
        description: A rule file, or a part for each of several.
        content:
          application/yaml: {schema: {}}
          application/json: {schema: {}}
          multipart/form-data:
            schema:
              type: object
              properties:
                file: {type: array, items: {type: string, format: binary}}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        "202": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getRule
      x-right: read
      summary: The rule as its author wrote it
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: Its text, comments included.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/yaml: {schema: {type: object}}
            application/json: {schema: {type: object}}
        "304": {description: It still has that ETag.}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putRule
      x-right: edit
      summary: Add or replace a rule
      parameters:
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      requestBody:
        required: true
        description: One rule, as /rules.schema.json describes it. It may leave its id out, and have list documents beside it.
        content:
          application/yaml: {schema: {type: object}}
          application/json: {schema: {type: object}}
      responses:
        "200": {$ref: "#/components/responses/RuleChange"}
        "202": {$ref: "#/components/responses/RuleChange"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteRule
      x-right: edit
      summary: Delete a rule, with its state and its history
      parameters:
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IfMatch"
      responses:
        "200": {$ref: "#/components/responses/RuleChange"}
        "202": {$ref: "#/components/responses/RuleChange"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{id}/status:
    get:
      operationId: getRuleStatus
      x-right: read
      summary: One item of the list of rules
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: The rule.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Rule"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{id}/versions:
    get:
      operationId: listVersions
      x-right: read
      summary: A rule's last texts, of which several may have one version
      description: Those of the last 20 versions, up to 100 texts and 256 KiB. They go when the rule is deleted.
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: The newest first.
          content:
            application/json:
              schema:
                type: object
                required: [versions]
                properties:
                  versions:
                    type: array
                    items:
                      type: object
                      required: [version, time, text]
                      properties:
                        version: {type: integer}
                        time: {type: string, format: date-time}
                        by: {type: string, description: "A token's name, or a file."}
                        text: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{id}/pause:
    post:
      operationId: pauseRule
      x-right: edit
      summary: Keep a rule from seeing events, and drop its open attempts
      parameters:
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IfMatch"
      responses:
        "200": {$ref: "#/components/responses/RuleChange"}
        "202": {$ref: "#/components/responses/RuleChange"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{id}/resume:
    post:
      operationId: resumeRule
      x-right: edit
      summary: Let a paused rule see events again
      parameters:
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IfMatch"
      responses:
        "200": {$ref: "#/components/responses/RuleChange"}
        "202": {$ref: "#/components/responses/RuleChange"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{id}/steps:
    get:
      operationId: getSteps
      x-right: read
      summary: The rule as data, with the attempts at each step
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: Its pattern, or its window or span and its aggregates.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Diagram"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{id}/keys/{key}:
    get:
      operationId: getKey
      x-right: read
      summary: What a key is waiting for and until when, or its values
      parameters:
        - $ref: "#/components/parameters/ID"
        - {name: key, in: path, required: true, description: A segment for each part. The last may hold slashes., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/LiveKey"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules/{id}/keys:
    get:
      operationId: getKeyByQuery
      x-right: read
      summary: The same, for a key that a path cannot hold, or a rule without a key
      parameters:
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/Key"
      responses:
        "200": {$ref: "#/components/responses/LiveKey"}
        default: {$ref: "#/components/responses/Error"}
  /v1/check:
    post:
      operationId: check
      x-right: edit
      summary: Load a draft and run its tests. Nothing is stored.
      description: |
        A field that the draft reads and the source's events lack gets a warning. The first check samples up to 2,000 events from
        all over the stream, and later ones add the newest, so a field of a very rare event can be missed.
        Two checks run at once, and each ends with an error after 20 seconds.
      parameters:
        - $ref: "#/components/parameters/DraftID"
        - name: without
          in: query
          description: The ids of live rules to take as deleted, with commas between.
          schema: {type: string}
      requestBody: {$ref: "#/components/requestBodies/Draft"}
      responses:
        "200":
          description: The verdict, also on a draft that does not load.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Check"}
        default: {$ref: "#/components/responses/Error"}
  /v1/explain:
    post:
      operationId: explain
      x-right: read, or edit with a body
      summary: What a rule does with each stored event of one key, and why
      parameters:
        - $ref: "#/components/parameters/DraftID"
        - $ref: "#/components/parameters/Key"
        - $ref: "#/components/parameters/Since"
        - {name: until, in: query, description: The event time after which nothing is told., schema: {type: string, format: date-time}}
        - {name: limit, in: query, description: How many of the latest moments are kept., schema: {type: integer, minimum: 1, maximum: 1000, default: 200}}
        - {name: through, in: query, description: The id of the moment after which nothing is told., schema: {type: string}}
        - {name: unfold, in: query, description: Lists each event of a run that changes nothing., schema: {type: boolean}}
        - {name: record, in: query, description: "The id of a record, which is told with its whole attempt and nothing after it.", schema: {type: string}}
        - {name: lost, in: query, description: "The id of an alert that the draft loses in a backtest. key is the alert's, and the draft's is worked out, unless it reads a feature.", schema: {type: string}}
        - {name: reader, in: query, description: "A live rule that reads the drafts, to explain in their place.", schema: {type: string}}
        - {name: whatIf, in: query, description: Explains the live rule as if today's version had always run., schema: {type: boolean}}
      requestBody: {$ref: "#/components/requestBodies/Draft"}
      responses:
        "200":
          description: The explanation.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Explanation"}
        default: {$ref: "#/components/responses/Error"}
  /v1/backtest:
    post:
      operationId: backtest
      x-right: read, or edit with a body
      summary: What drafts would have reported on the stored events. Closing the connection cancels it.
      description: |
        Without a body it runs the live rule. Two backtests or explanations run at once, and a third gets 429. A run that stops at
        its memory limit still answers 200, and its notes give the time up to which the figures are complete. The counts of keys,
        and each side of the comparison, keep about 32 MiB.
      parameters:
        - $ref: "#/components/parameters/DraftID"
        - $ref: "#/components/parameters/Since"
        - {name: progress, in: query, description: "Asks for JSON Lines, as Accept: application/jsonl does.", schema: {type: boolean}}
        - {name: records, in: query, description: Asks for JSON Lines with every record., schema: {type: boolean}}
      requestBody: {$ref: "#/components/requestBodies/Draft"}
      responses:
        "200":
          description: |
            The result. As JSON Lines, each line is an object with one field: progress (read, total and matches) or record,
            and in the last line result or error.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Backtest"}
            application/jsonl:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/sql:
    post:
      operationId: sql
      x-right: edit
      summary: The rows of a query over the stored events. Closing the connection cancels it.
      parameters:
        - $ref: "#/components/parameters/Since"
        - {name: source, in: query, description: The source that the table events stands for., schema: {type: string}}
        - name: end
          in: query
          description: With inf, the windows and matches that are open at the newest event give their rows. With last-event they do not.
          schema: {type: string, enum: [inf, last-event], default: inf}
        - {name: limit, in: query, description: The most rows to give. By default all are given., schema: {type: integer, minimum: 1}}
        - {name: plan, in: query, description: "Asks for only the first line, and reads no events.", schema: {type: boolean}}
      requestBody:
        required: true
        description: The query, of up to 64 KiB.
        content:
          "*/*":
            schema: {type: string}
      responses:
        "200":
          description: JSON Lines, each of which is a SQLLine.
          content:
            application/jsonl:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/reload:
    post:
      operationId: reload
      x-right: admin
      summary: Read the rule files again
      parameters:
        - $ref: "#/components/parameters/DryRun"
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        "202": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /v1/lists:
    get:
      operationId: listLists
      x-right: read
      summary: Every list and lookup table, without its values
      responses:
        "200":
          description: The lists, by name.
          content:
            application/json:
              schema:
                type: object
                required: [lists]
                properties:
                  lists: {type: array, items: {$ref: "#/components/schemas/List"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/lists/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: getList
      x-right: read
      summary: A list or lookup table, with its values
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: A list document.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json:
              schema:
                type: object
                required: [list, values]
                properties:
                  list: {$ref: "#/components/schemas/Name"}
                  values: {$ref: "#/components/schemas/Values"}
        "304": {description: It still has that ETag.}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putList
      x-right: edit
      summary: Add or replace a list or lookup table. No rule is reset.
      parameters:
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      requestBody:
        required: true
        description: The values, or a list document.
        content:
          application/json: {schema: {$ref: "#/components/schemas/Values"}}
          application/yaml: {schema: {$ref: "#/components/schemas/Values"}}
      responses:
        "200": {$ref: "#/components/responses/ListChange"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteList
      x-right: edit
      summary: Delete a list that no rule uses
      parameters:
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IfMatch"
      responses:
        "200": {$ref: "#/components/responses/ListChange"}
        default: {$ref: "#/components/responses/Error"}
  /v1/lists/{name}/entries:
    parameters:
      - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: listEntries
      x-right: read
      summary: A page of a list's own values and its entries, sorted as texts
      parameters:
        - {name: search, in: query, description: "A part of the value, in any case.", schema: {type: string}}
        - {name: only, in: query, description: Leaves out the values that have no entry., schema: {type: string, enum: [entries]}}
        - {name: after, in: query, description: The next of an earlier page., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                required: [entries, total]
                properties:
                  entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  total: {type: integer, description: Counts those of all pages.}
                  next: {type: string, description: It is missing on the last page.}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: importEntries
      x-right: edit
      summary: Add many values to a list, all or none
      parameters:
        - $ref: "#/components/parameters/EntryFor"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Values"}}
      responses:
        "200":
          description: They are in force.
          content:
            application/json:
              schema:
                type: object
                required: [list, added]
                properties:
                  list: {$ref: "#/components/schemas/Name"}
                  added: {type: integer}
                  expires: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: addEntryByQuery
      x-right: edit
      summary: Add a value that no path can hold
      parameters:
        - $ref: "#/components/parameters/EntryValue"
        - $ref: "#/components/parameters/EntryFor"
      requestBody: {$ref: "#/components/requestBodies/EntryData"}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeEntryByQuery
      x-right: edit
      summary: Remove a value that no path can hold
      parameters:
        - $ref: "#/components/parameters/EntryValue"
        - $ref: "#/components/parameters/EntryFor"
        - $ref: "#/components/parameters/EntryReset"
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
  /v1/lists/{name}/entries/{value}:
    parameters:
      - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
      - {name: value, in: path, required: true, description: It may hold slashes., schema: {type: string}}
    get:
      operationId: getEntry
      x-right: read
      summary: One of a list's own values, or one that has an entry
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: addEntry
      x-right: edit
      summary: "Add a value to a list, also to a file's"
      description: It is answered once it is in force on every node. Past a limit on entries it answers 409.
      parameters:
        - $ref: "#/components/parameters/EntryFor"
      requestBody: {$ref: "#/components/requestBodies/EntryData"}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeEntry
      x-right: edit
      summary: "Drop an added value, or hide one of the list's own"
      parameters:
        - $ref: "#/components/parameters/EntryFor"
        - $ref: "#/components/parameters/EntryReset"
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
  /v1/checkpoints:
    post:
      operationId: checkpoint
      x-right: admin
      summary: Take a checkpoint of each source now
      responses:
        "200":
          description: They are stored.
          content:
            application/json:
              schema:
                type: object
                required: [checkpoints]
                properties:
                  checkpoints: {type: array, items: {$ref: "#/components/schemas/Checkpoint"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/savepoints:
    post:
      operationId: savepoint
      x-right: admin
      summary: The whole state, with the rules and lists, as one portable file
      responses:
        "200":
          description: The file.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: Needed where http.token or http.tokens is set.}

  headers:
    ETag:
      description: Changes with a rule's text, or with a list's values.
      schema: {type: string}

  parameters:
    ID: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    DryRun: {name: dryRun, in: query, description: Gives the reply and changes nothing., schema: {type: boolean}}
    EntryValue: {name: value, in: query, required: true, schema: {type: string}}
    EntryFor: {name: for, in: query, description: "How long the entry lasts, such as 24h. Without it, the entry stays.", schema: {type: string}}
    EntryReset: {name: reset, in: query, description: "Only drops the entry, so that the list's own values decide again.", schema: {type: boolean}}
    IfMatch: {name: If-Match, in: header, description: Fails with 412 unless it has one of these ETags., schema: {type: string}}
    IfNoneMatch: {name: If-None-Match, in: header, description: "ETags that it must not have. With *, a PUT only creates.", schema: {type: string}}
    Since:
      name: since
      in: query
      description: Where the history begins, by the time of storing. A duration back, a time in RFC 3339, or all.
      schema: {type: string, default: 24h}
    DraftID:
      name: rule
      in: query
      description: Picks one rule of the body, and is the id of one that has none. Explain and backtest take the live rule if there is no body.
      schema: {$ref: "#/components/schemas/Name"}
    Key:
      name: key
      in: query
      description: Once for each part of the rule's key.
      schema: {type: array, items: {type: string}}
    OfRule: {name: rule, in: query, schema: {$ref: "#/components/schemas/Name"}}
    After: {name: after, in: query, description: The next of an earlier reply., schema: {$ref: "#/components/schemas/Cursor"}}
    OfKey:
      name: key
      in: query
      description: A key exactly as records show it. Repeat it for each part of a key of several.
      schema: {type: array, items: {type: string}}
    Kind:
      name: kind
      in: query
      description: shadow picks all records of shadow rules, which no other kind does.
      schema: {type: string, enum: [match, timeout, resolved, reminder, overflow, shadow, late, invalid, stalled, gap]}

  requestBodies:
    EntryData:
      description: What a lookup table gives for the value. A list takes no body.
      content:
        application/json: {schema: {}}
    Draft:
      description: A rule file, or a part for each of several. Its lists stand in for the live ones of their names.
      content:
        application/yaml: {schema: {}}
        application/json: {schema: {}}
        multipart/form-data:
          schema:
            type: object
            properties:
              file: {type: array, items: {type: string, format: binary}}

  responses:
    Entry:
      description: The value as it is now.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Entry"}
    LiveKey:
      description: What the rule holds for the key, which may be nothing.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/KeyState"}
    Error:
      description: |
        400 bad input; 401 no valid token; 403 a missing right, or a foreign Host or Origin;
        404 no such rule or list; 409 a file owns it, a rule
        uses it, a source would read its own records, or the service would pass its limits; 412 the ETag differs; 413 too large; 415 a Content-Encoding;
        429 two backtests, queries or explanations are running; 503 NATS failed, or a stored change was not in force within a minute.
        After a 503, detail says how many events are stored, or whether the change may still take effect.
      content:
        application/problem+json:
          schema:
            type: object
            required: [title, status, detail]
            properties:
              title: {type: string}
              status: {type: integer}
              detail: {type: string}
              problems: {$ref: "#/components/schemas/Problems"}
    Verdict:
      description: It does.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {type: string, enum: [ok, ready]}
              warning: {type: string, description: What the disk of the embedded NATS lacks.}
    RuleChange:
      description: What became of the rule.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/RuleChange"}
    ListChange:
      description: What became of the list.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ListChange"}
    Outcome:
      description: What became of each rule and list.
      content:
        application/json:
          schema:
            type: object
            required: [rules, lists]
            properties:
              rules: {type: array, items: {$ref: "#/components/schemas/RuleChange"}}
              lists: {type: array, items: {$ref: "#/components/schemas/ListChange"}}
              differences:
                type: array
                items:
                  type: object
                  required: [kind, name, diff]
                  properties:
                    kind: {type: string, enum: [rule, list]}
                    name: {$ref: "#/components/schemas/Name"}
                    diff: {type: string, description: The hunks of a unified diff from what the service has.}
                    detail: {type: string}
                    last: {$ref: "#/components/schemas/Change"}
                    undoes: {type: array, items: {$ref: "#/components/schemas/Change"}, description: Changes since the last upload of files that this one reverses.}
              warnings: {$ref: "#/components/schemas/Problems"}
              dryRun: {type: boolean}
              pending: {type: string, description: "Why a pause or a delete, which is stored, is not in force yet. The status is then 202."}

  schemas:
    Name: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$"}
    Cursor: {type: string, pattern: "^[0-9]+$", description: A place between two records.}
    Owner: {type: string, enum: [api, file]}
    Labels: {type: object, additionalProperties: {type: string}}
    Values:
      description: An array is a list, and an object a lookup table.
      oneOf:
        - {type: array, items: {nullable: true}}
        - {type: object}
    Problems:
      type: array
      items:
        type: object
        required: [line, column, message]
        properties:
          file: {type: string}
          line: {type: integer, description: "From 1, or 0 for the whole."}
          column: {type: integer}
          message: {type: string}
    Record:
      type: object
      description: Its other fields depend on its kind.
      required: [id, kind]
      additionalProperties: true
      properties:
        id: {type: string}
        kind: {type: string, enum: [match, timeout, resolved, reminder, overflow, late, invalid, stalled, gap]}
        rule: {$ref: "#/components/schemas/Name"}
        version: {type: integer}
        source: {type: string}
        shadow: {type: boolean}
        key: {$ref: "#/components/schemas/RecordKey"}
        start: {type: string, format: date-time}
        time: {type: string, format: date-time}
        events: {type: object, description: The events that each step took.}
        data: {type: object}
        message: {type: string, description: "The rule's message, filled in. It may hold any text of the events."}
        match: {type: string, description: "In a reminder or a resolved record, the id of the match that began the alert."}
        since: {type: string, format: date-time, description: When a reminder's alert began.}
        reason:
          type: string
          description: >-
            In a resolved record it is recovered, expired, edited, paused, deleted, evicted or unlisted, and only the first
            says that the fault is over. In other kinds it says what was lost or refused, and why.
        labels: {$ref: "#/components/schemas/Labels"}
    RecordKey:
      description: A key as records show it. That of a query has null for NULL.
      oneOf:
        - {type: string, nullable: true}
        - {type: array, items: {type: string, nullable: true}}
    Alert:
      type: object
      required: [rule, key, since, match, labels, silenced]
      properties:
        rule: {$ref: "#/components/schemas/Name"}
        key: {$ref: "#/components/schemas/RecordKey"}
        since: {type: string, format: date-time, description: The event time at which it began.}
        match: {type: string, description: The id of the record that began it.}
        labels: {$ref: "#/components/schemas/Labels"}
        message: {type: string, description: "That of the match, or the latest in a rule with remind."}
        data: {type: object, description: "Likewise. Without remind, it is left out if it is over 4 KiB."}
        description: {type: string, description: That of the rule.}
        shadow: {type: boolean}
        silenced: {type: boolean}
        silences: {type: array, items: {type: string}, description: The ids of the silences that fit it.}
    Silence:
      type: object
      required: [id, start, end]
      properties:
        id: {type: string}
        rule: {$ref: "#/components/schemas/Name"}
        key: {$ref: "#/components/schemas/RecordKey"}
        labels: {$ref: "#/components/schemas/Labels"}
        comment: {type: string}
        start: {type: string, format: date-time}
        end: {type: string, format: date-time}
        by: {type: string, description: The name of the token that began it.}
    Change:
      type: object
      required: [time, by, action, target]
      properties:
        time: {type: string, format: date-time}
        by: {type: string, description: "A token's name, or a rule file."}
        via: {type: string, enum: [file, apply, savepoint]}
        action:
          type: string
          enum: [rule.create, rule.edit, rule.delete, rule.pause, rule.resume, list.create, list.edit, list.delete,
            entry.add, entry.remove, entry.reset, entry.import, entry.restore, silence.add, silence.end, savepoint.restore]
        target: {type: string, description: "The id of a rule or a silence, or the name of a list."}
        version: {type: integer}
        value: {type: string, description: That of a list's entry.}
        silence: {$ref: "#/components/schemas/Silence"}
        detail: {type: string}
        diff: {type: string, description: "The hunks of a unified diff, cut at 16 KiB."}
    Rule:
      type: object
      required: [id, source, owner, version, paused, shadow, etag, text]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        description: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        source: {type: string}
        owner: {$ref: "#/components/schemas/Owner"}
        file: {type: string}
        version: {type: integer}
        paused: {type: boolean}
        shadow: {type: boolean}
        etag: {type: string}
        feature: {type: boolean, description: It keeps values for other rules to read.}
        unreported: {type: boolean, description: "It has report: false."}
        inputs: {type: array, items: {$ref: "#/components/schemas/Name"}, description: The rules that it reads.}
        readers: {type: array, items: {$ref: "#/components/schemas/Name"}, description: The rules that read it.}
        text: {type: string, description: As its author wrote it. Warnings and problems are placed in it.}
        warnings: {$ref: "#/components/schemas/Problems"}
        problems: {$ref: "#/components/schemas/Problems"}
        health: {$ref: "#/components/schemas/RuleStatus"}
    RuleChange:
      type: object
      required: [id, version, state, reason, changed, paused]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        version: {type: integer}
        state: {type: string, enum: [new, kept, reset, deleted], description: What became of its open attempts.}
        reason: {type: string}
        changed: {type: boolean}
        paused: {type: boolean}
        etag: {type: string}
        lists: {type: array, items: {$ref: "#/components/schemas/ListChange"}, description: Those that came with the rule.}
        warnings: {$ref: "#/components/schemas/Problems"}
        dryRun: {type: boolean}
        pending: {type: string, description: "Why a pause or a delete, which is stored, is not in force yet. The status is then 202."}
        warming: {$ref: "#/components/schemas/Warming"}
    Warming:
      type: object
      description: A change takes effect after a warm-up. In a dry run, total is how many events that would read.
      required: [read, total, progress]
      properties:
        read: {type: integer}
        total: {type: integer, description: "An estimate of the source's events that are to be read, which grows with the stream."}
        progress: {type: number, minimum: 0, maximum: 1}
        error: {type: string, description: Why the last try failed. It is tried again.}
    List:
      type: object
      required: [name, owner, table, size, etag, members, entries, readers]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        file: {type: string}
        table: {type: boolean}
        size: {type: integer, description: Counts its own values.}
        etag: {type: string}
        members: {type: integer, description: The size with its entries laid over those.}
        entries: {type: integer}
        readers: {type: array, description: The rules that read it., items: {$ref: "#/components/schemas/Name"}}
    Entry:
      type: object
      required: [list, value, state, own]
      properties:
        list: {$ref: "#/components/schemas/Name"}
        value: {type: string}
        state: {type: string, enum: [own, added, hidden, absent], description: It has an entry if it is added or hidden.}
        own: {type: boolean, description: The list has the value without any entry.}
        data: {description: What a lookup table gives for it., nullable: true}
        by: {type: string}
        time: {type: string, format: date-time}
        expires: {type: string, format: date-time}
    ListChange:
      type: object
      required: [name, state, size]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        state: {type: string, enum: [new, changed, unchanged, deleted]}
        size: {type: integer}
        etag: {type: string}
        dryRun: {type: boolean}
    Status:
      type: object
      required: [ready, started, sources, sinks, rules, checkpoint]
      properties:
        ready: {type: boolean}
        error: {type: string, description: Why it is not ready.}
        started: {type: string, format: date-time}
        sources: {type: array, items: {$ref: "#/components/schemas/SourceStatus"}}
        rules: {type: array, items: {$ref: "#/components/schemas/RuleStatus"}}
        sinks: {type: array, items: {$ref: "#/components/schemas/SinkStatus"}}
        warnings: {type: array, items: {type: string}, description: What needs attention but stops nothing yet.}
        stoppedRules: {type: array, items: {type: string}, description: Stored rules that do not load under this configuration.}
        pendingRules: {type: array, items: {type: string}, description: Rules that a running source has otherwise than they are stored.}
        reload: {$ref: "#/components/schemas/LoadStatus"}
        upload: {$ref: "#/components/schemas/LoadStatus"}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
        cluster: {type: string, description: Its name. This and the following are there only in a cluster.}
        node: {type: string, description: The node that answers.}
        nodes: {type: array, items: {$ref: "#/components/schemas/NodeStatus"}}
        ruleFiles: {type: string, description: The fingerprint of the rule files that are in force.}
    NodeStatus:
      type: object
      required: [name, http, joined, ready, units, sinks]
      properties:
        name: {type: string}
        http: {type: string, description: Where it listens.}
        joined: {type: string, format: date-time}
        ready: {type: boolean}
        error: {type: string, description: Why it is not ready.}
        units: {type: array, items: {type: string}, description: The sources and partitions that it runs.}
        sinks: {type: array, items: {type: string}}
        ruleFiles: {type: string, description: The fingerprint of its own rule files.}
    LoadStatus:
      type: object
      required: [ok, time, failures]
      properties:
        ok: {type: boolean}
        time: {type: string, format: date-time}
        error: {type: string}
        problems: {$ref: "#/components/schemas/Problems"}
        succeeded: {type: string, format: date-time}
        failures: {type: integer}
    SourceStatus:
      type: object
      required: [name, stream, position, pending, lagSeconds, watermark, messages, late, invalid, duplicates, buffered, forced, records, checkpoints]
      properties:
        name: {type: string}
        partition: {type: integer, description: "Counts from 0. A partitioned source has an entry for each."}
        node: {type: string, description: The node of a cluster that runs it.}
        stream: {type: string}
        position: {type: integer, description: The stream sequence of the last message whose records are stored.}
        pending: {type: integer, description: The messages after that one.}
        lagSeconds: {type: number, description: "While any are pending, how long ago the message at position arrived."}
        watermark: {type: string, format: date-time, nullable: true}
        outOfOrdernessSeconds: {type: number, description: "The source's setting: how far an event may trail the newest without being late."}
        stalled: {type: boolean, description: "Time stands still, since no good event has come for `time.stallAfter`."}
        countedSince: {type: string, format: date-time, description: "When its counters, and its share of its rules' counters, began."}
        messages: {type: integer}
        late: {type: integer}
        invalid: {type: integer}
        duplicates: {type: integer}
        buffered: {type: integer, description: The events that wait for the watermark.}
        forced: {type: integer, description: How often a full buffer has moved the watermark.}
        records: {type: integer}
        checkpoints:
          type: object
          required: [last, completed, failed]
          properties:
            last: {$ref: "#/components/schemas/Checkpoint"}
            completed: {type: integer}
            failed: {type: integer}
            error: {type: string}
        recovery: {type: array, items: {type: string}, description: What was amiss at the start.}
        busySeconds: {type: number, description: "How long it has been at one batch of events, if that is a second or more."}
        busyRules: {type: array, items: {type: string}, description: The rules that it is working on in that batch.}
        figuresAgeSeconds: {type: number, description: "The age of the fields from watermark to forced, if it was too busy to give present ones."}
        changePending: {type: boolean, description: It has not yet taken the last change of rules or lists.}
        warming: {$ref: "#/components/schemas/Warming"}
        warmingRules: {type: array, items: {type: string}, description: The rules whose change waits for the warm-up.}
        error: {type: string}
    SinkStatus:
      type: object
      required: [name, format, delivered, refused, lost, pending]
      properties:
        name: {type: string}
        format: {type: string}
        node: {type: string, description: The node of a cluster that sends.}
        delivered: {type: integer}
        refused: {type: integer, description: Records that the receiver will never take. Like the other counts it outlasts restarts.}
        lost: {type: integer, description: Records that left the stream before they were sent.}
        pending: {type: integer, description: Records that it picks and has not dealt with.}
        silenced: {type: integer}
        refusedInRow: {type: integer, description: How many records the receiver has refused since it last took one.}
        error: {type: string, description: "Why it is held up, or that its receiver refuses everything."}
        lastError: {type: string}
        lastErrorTime: {type: string, format: date-time}
    RuleStatus:
      type: object
      required: [id, source, version, paused, events, matches, timeouts, suppressed, resolved, attempts, held, keys, firing, dropped, nilKeys, errors, mixedTypes, cpuSeconds, bytes]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        source: {type: string}
        version: {type: integer}
        paused: {type: boolean}
        events: {type: integer}
        matches: {type: integer}
        timeouts: {type: integer}
        suppressed: {type: integer}
        resolved: {type: integer}
        reminders: {type: integer}
        attempts: {type: integer, description: Those that are open.}
        held: {type: integer, description: Matches that wait for a skip strategy.}
        keys: {type: integer, description: Keys with an attempt or a window.}
        firing: {type: integer, description: Keys with an alert that has not ended.}
        dropped: {type: integer, description: Attempts and other state that a limit has ended.}
        nilKeys: {type: integer, description: Events that were passed over for having no key.}
        errors: {type: integer, description: Expressions that failed on an event or were cut off.}
        lastError: {type: string}
        lastErrorEvent: {type: string}
        lastErrorTime: {$ref: "#/components/schemas/Time"}
        earlierErrors: {type: integer, description: Those of earlier versions. errors counts only the running version's.}
        earlierDropped: {type: integer, description: Those of earlier versions. dropped counts only the running version's.}
        mixedTypes: {type: integer, description: "How often the running version compared values of different types, or met a list as a key."}
        mixedTypesAdvice: {type: array, items: {type: string}, description: "What the first few of those comparisons met, and what to write."}
        earlierMixedTypes: {type: integer, description: Those of earlier versions.}
        ambiguousFields: {type: array, items: {type: string}, description: "Fields that it reads as event.NAME, and that an event has had both at its top and in its field named event. The first is read."}
        unseenFields: {type: array, items: {type: string}, description: Fields that it reads and no event has had.}
        unwatchedKeys: {type: integer, description: "How many of its expected keys cannot be missed yet, as their source or partition has had no event."}
        shadow: {type: boolean, description: "It has shadow: true, so no sink gets the matches and alerts that are counted here."}
        unreported: {type: boolean, description: "It has report: false, so the matches and alerts that are counted here exist only for its readers."}
        silentInputs: {type: array, items: {type: string}, description: "The rules that it reads and gets nothing from, as they are paused or shadow rules."}
        cpuSeconds: {type: number, description: "An estimate of the time spent on its keys, without its filter, its key and the encoding of its records. It reads high on an overloaded machine."}
        bytes: {type: integer, description: "An estimate of its state's size, as limits.stateBytes counts it."}
        busiestKeys:
          type: array
          description: Up to five keys with the most events lately, the busiest first. Secret parts are masked.
          items:
            type: object
            required: [key, eventsPerSecond]
            properties:
              key: {type: array, items: {type: string}}
              eventsPerSecond: {type: number, description: An estimate over about the last ten seconds.}
        figuresAgeSeconds: {type: number, description: "The age of its figures, if its source was too busy to give present ones."}
        changePending: {type: boolean, description: A stored change of it is not in force everywhere. version and paused are what runs.}
        warming: {$ref: "#/components/schemas/Warming"}
        coveredSince: {type: string, format: date-time, description: The event time from which it has seen every event.}
        uncovered: {type: boolean, description: "It has not covered its warmup yet, and so reports nothing."}
        reportsFrom: {type: string, format: date-time, description: The event time at which it will have covered its warmup.}
    Checkpoint:
      type: object
      nullable: true
      required: [source, id, time, position, ageSeconds, bytes, whole, durationSeconds, pauseSeconds]
      properties:
        source: {type: string}
        partition: {type: integer}
        id: {type: integer}
        time: {type: string, format: date-time}
        position: {type: integer}
        ageSeconds: {type: number}
        bytes: {type: integer}
        whole: {type: boolean}
        durationSeconds: {type: number}
        pauseSeconds: {type: number}
    Time: {type: string, format: date-time}
    Texts: {type: array, items: {type: string}}
    Records: {type: array, items: {$ref: "#/components/schemas/Record"}}
    Check:
      type: object
      required: [ok, problems, warnings, rules, tests]
      properties:
        ok: {type: boolean, description: There are no problems and every test passed.}
        problems: {$ref: "#/components/schemas/Problems"}
        warnings: {$ref: "#/components/schemas/Problems"}
        rules:
          type: array
          items:
            type: object
            required: [id, state]
            properties:
              id: {$ref: "#/components/schemas/Name"}
              state: {type: string, enum: [new, kept, reset], description: What saving it would do to the live rule's state.}
              reason: {type: string}
        lists: {type: array, description: What saving would do to the lists in the body., items: {$ref: "#/components/schemas/ListChange"}}
        fields: {type: array, description: "The names that the sampled events have, but none inside a redacted field.", items: {type: string}}
        tests:
          type: array
          items:
            type: object
            required: [rule, name, line, passed, records]
            properties:
              rule: {$ref: "#/components/schemas/Name"}
              name: {type: string}
              file: {type: string}
              line: {type: integer}
              passed: {type: boolean}
              differences: {$ref: "#/components/schemas/Texts"}
              notes: {$ref: "#/components/schemas/Texts"}
              records: {$ref: "#/components/schemas/Records"}
    Diagram:
      type: object
      description: Durations are texts, as in a rule file.
      required: [id, version, key]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        version: {type: integer}
        filter: {type: string}
        key: {type: array, items: {type: string}, description: "A text for each part. Where steps have different keys, it names them all."}
        from: {$ref: "#/components/schemas/Texts"}
        fields: {type: array, items: {$ref: "#/components/schemas/Output"}}
        elements: {type: array, items: {$ref: "#/components/schemas/Element"}}
        within: {type: string}
        skip: {type: string}
        skipStep: {type: string}
        window: {type: object, description: With the keys of a rule file.}
        feature:
          type: object
          required: [over]
          properties:
            over: {type: string}
            every: {type: string}
        aggregates: {type: array, items: {$ref: "#/components/schemas/Output"}}
        keys: {type: string, description: The list of expected keys.}
        stages:
          type: array
          description: Those of a query. Each reads the rows of the one before.
          items:
            type: object
            required: [kind, reads, clauses]
            properties:
              kind: {type: string, enum: [select, window, frames, pattern]}
              reads: {type: string}
              clauses:
                type: array
                description: In the order in which they take effect.
                items:
                  type: object
                  required: [name, text]
                  properties:
                    name: {type: string}
                    text: {type: string}
        ttl: {type: string}
        having: {type: string}
        for: {type: string}
        resolve: {type: string}
        suppress: {type: string}
        allow: {type: integer, description: How many matches suppress lets through.}
        remind: {type: string}
        alertOn: {type: string, enum: [timeout]}
        message: {type: string}
        labelsFrom: {type: object, description: The expressions of the labels that are worked out from a match., additionalProperties: {type: string}}
    Output:
      type: object
      required: [name, expression]
      properties:
        name: {type: string}
        expression: {type: string}
        over: {type: string, description: An aggregate's own span.}
        every: {type: string}
    Element:
      type: object
      description: A step has a name, and a group has elements.
      required: [link, min, max, reached, open]
      properties:
        link: {type: string, enum: [begin, next, followedBy, followedByAny, notNext, notFollowedBy]}
        name: {type: string}
        group: {type: array, items: {$ref: "#/components/schemas/Element"}}
        where: {type: string}
        key: {$ref: "#/components/schemas/Texts"}
        min: {type: integer}
        max: {type: integer, nullable: true}
        optional: {type: boolean}
        consecutive: {type: boolean}
        allowCombinations: {type: boolean}
        greedy: {type: boolean}
        until: {type: string}
        within: {type: string}
        gap: {type: string}
        reached: {type: integer, description: How often an attempt has come to the step.}
        open: {type: integer, description: How many open attempts have their last event in it.}
    KeyState:
      type: object
      required: [open, attempts, held]
      properties:
        open: {type: integer}
        attempts:
          type: array
          description: The oldest 100.
          items:
            type: object
            required: [start, events, waitingFor]
            properties:
              start: {$ref: "#/components/schemas/Time"}
              events: {type: object, description: The last events that each step took.}
              waitingFor:
                type: array
                items:
                  type: object
                  properties:
                    step: {type: string, description: Absent where it waits to become a match.}
                    until: {$ref: "#/components/schemas/Time"}
                    unless: {$ref: "#/components/schemas/Texts"}
        held: {type: integer}
        window:
          type: object
          required: [since, next]
          properties:
            since: {$ref: "#/components/schemas/Time"}
            next: {$ref: "#/components/schemas/Time"}
            holdsSince: {$ref: "#/components/schemas/Time"}
        values: {type: object, description: "The aggregates of a feature or a window, by name."}
        firing: {type: string, description: The id of the match whose alert has not ended.}
        suppressedUntil: {$ref: "#/components/schemas/Time"}
        watermark: {$ref: "#/components/schemas/Time"}
        summary: {$ref: "#/components/schemas/Texts"}
    SQLLine:
      type: object
      description: It has one field. The first line has query, and the last has result or error.
      properties:
        query:
          type: object
          required: [source, columns, plan]
          properties:
            source: {type: string}
            columns: {type: array, description: "In the order of the SELECT. * stands for the fields of each row's event.", items: {type: string}}
            plan: {type: string, description: "The stages, as lines of text."}
            warnings: {$ref: "#/components/schemas/Problems"}
        progress:
          type: object
          properties:
            read: {type: integer}
            total: {type: integer}
            matches: {type: integer, description: The rows so far.}
        row: {type: object, additionalProperties: true}
        result:
          type: object
          required: [history, rows, open, incomplete, notes]
          properties:
            history: {$ref: "#/components/schemas/History"}
            rows: {type: integer}
            open: {type: integer, description: How many of the last rows are of windows and matches that were still open at the newest event.}
            incomplete: {type: boolean, description: "A limit has kept rows back, or events from them."}
            notes: {$ref: "#/components/schemas/Texts"}
        error: {type: string}
    History:
      type: object
      required: [source, messages, late, invalid, duplicates]
      properties:
        source: {type: string}
        from: {$ref: "#/components/schemas/Time"}
        to: {$ref: "#/components/schemas/Time"}
        messages: {type: integer}
        late: {type: integer}
        invalid: {type: integer}
        duplicates: {type: integer}
        earlier: {type: integer, description: How many messages from before since were read only to fill state.}
    Explanation:
      type: object
      required: [rule, history, events, matches, timeouts, omitted, moments, truncated, notes]
      properties:
        rule: {$ref: "#/components/schemas/Name"}
        whatIf: {type: boolean, description: "It tells what would have happened, and not what the live rule did."}
        caveats: {$ref: "#/components/schemas/Texts"}
        keys: {type: array, description: The draft's keys for the events of a lost alert. The first is explained., items: {$ref: "#/components/schemas/Texts"}}
        history: {$ref: "#/components/schemas/History"}
        events: {type: integer}
        matches: {type: integer}
        timeouts: {type: integer}
        omitted: {type: integer, description: How many moments came before the first that is listed.}
        earlier: {type: string, description: "The id of the last of those, to give as through."}
        moments:
          type: array
          items:
            type: object
            required: [id, what, time, effects, records]
            properties:
              id: {type: string}
              what: {type: string, enum: [event, filtered, late, duplicate, waiting, paused, absent, deadline, change, recorded, folded]}
              time: {$ref: "#/components/schemas/Time"}
              position: {type: integer}
              event: {type: object}
              isRecord: {type: boolean, description: The event is another rule's record.}
              isRow: {type: boolean, description: The event is a row that an earlier stage of the query has made.}
              features: {type: object, description: "What the rule read of features, by expression."}
              fold:
                type: object
                description: The moments that this one stands for. In a run of events that change nothing, the first five of each reason are listed.
                required: [count, last]
                properties:
                  count: {type: integer}
                  records: {type: integer}
                  last: {type: string, description: The id of the last.}
                  to: {$ref: "#/components/schemas/Time"}
              effects: {type: array, description: "At most 200, counted before alike ones are joined. A moment also lists about 1 MiB of records at most.", items: {$ref: "#/components/schemas/Effect"}}
              records: {$ref: "#/components/schemas/Records"}
              truncated: {type: boolean}
        truncated: {type: boolean}
        open: {$ref: "#/components/schemas/KeyState"}
        notes: {$ref: "#/components/schemas/Texts"}
    Effect:
      type: object
      required: [what, text, count]
      properties:
        what:
          type: string
          enum: [filtered, late, duplicate, taken, passed, broken, negated, until, yielded, expired, ended, timeout, held, skipped,
            tentative, covered, forgotten,
            refused, holds, pending, completed, undecided, firing, suppressed, uncovered, updated, waiting, paused, absent, warming, change, recorded, unpublished, unconfirmed]
          description: |
            - filtered, late, duplicate: the event fails filter, is behind the watermark, or is a retry.
            - taken, passed: a step takes the event, or passes over it.
            - broken: a next or consecutive step cannot take the very next event.
            - negated, until: the event meets a negation, or an until.
            - yielded: a greedy step takes the event, so the attempt cannot leave that step.
            - expired: one way to go on closes at its deadline.
            - ended, timeout: an event, or a deadline, has closed the attempt's last way.
            - held, skipped: the skip strategy holds a match back, or drops an attempt or a match.
            - tentative, covered, forgotten: in MATCH_RECOGNIZE, the attempt is a match unless a preferred way makes another;
              an older attempt has all its ways; the key has been silent for the ttl.
            - refused, holds: having fails, or holds for a window.
            - pending, firing: having has not yet held as long as for asks; the key is firing already.
            - completed: the attempt is whole, but the rule alerts on timeouts.
            - undecided: an error leaves the key's alert, or its wait for for, as it was.
            - suppressed, uncovered: suppress holds the match back; the rule has not yet covered its warmup.
            - updated: a feature takes the event.
            - waiting, paused, absent, warming: the watermark has not reached the event; the live rule was paused; it did not
              exist yet; it read the event as history.
            - change: the live rule, or one that it reads, changed here.
            - recorded: CEP has a record that the replay does not make. It is counted. A redacted key has none of these.
            - unpublished: the replay makes a record that CEP does not have. It is not counted.
            - unconfirmed: the replay makes a record that may have left CEP by age or size. It is counted.
        text: {type: string}
        count: {type: integer}
        attempts:
          type: array
          description: The first few that it happened to.
          items:
            type: array
            items:
              type: object
              required: [step, count, positions]
              properties:
                step: {type: string}
                count: {type: integer}
                positions: {type: array, items: {type: integer}}
        step: {type: string}
        why: {type: string}
        start: {$ref: "#/components/schemas/Time"}
        end: {$ref: "#/components/schemas/Time"}
        values: {type: object, description: A tested window's or a feature's aggregates.}
    Backtest:
      type: object
      required: [sources, rules, notes]
      properties:
        sources: {type: array, items: {$ref: "#/components/schemas/History"}}
        rules: {type: array, items: {$ref: "#/components/schemas/RuleBacktest"}}
        caveats: {$ref: "#/components/schemas/Texts"}
        notes: {$ref: "#/components/schemas/Texts"}
    RuleBacktest:
      type: object
      required: [id, source, events, matches, timeouts, suppressed, resolved, timeline, bucketSeconds, topKeys, funnel, samples, notes]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        source: {type: string}
        feature: {type: boolean}
        reads: {type: array, description: "For a live rule that is no draft, the drafts that it reads.", items: {type: string}}
        events: {type: integer}
        matches: {type: integer}
        timeouts: {type: integer}
        suppressed: {type: integer}
        resolved: {type: integer}
        reminders: {type: integer}
        timeline:
          type: array
          description: Up to 60 buckets of event time.
          items:
            type: object
            required: [start, matches, timeouts, live]
            properties:
              start: {$ref: "#/components/schemas/Time"}
              matches: {type: integer}
              timeouts: {type: integer}
              live: {type: integer, description: The live rule's matches.}
        bucketSeconds: {type: integer}
        topKeys:
          type: array
          description: The 10 keys with the most matches.
          items:
            type: object
            required: [key, matches]
            properties:
              key: {$ref: "#/components/schemas/RecordKey"}
              matches: {type: integer}
        funnel:
          type: array
          description: For each step, how often an attempt reached it and how many are still open there.
          items:
            type: object
            required: [name, reached, open]
            properties:
              name: {type: string}
              reached: {type: integer}
              open: {type: integer}
        samples: {type: array, description: "The latest 10 matches and 3 timeouts, of up to 256 KiB each.", items: {$ref: "#/components/schemas/Record"}}
        live:
          type: object
          description: |
            The comparison with the live rule of this id, if there is one, which is run over the same history. Matches with the same
            key and the same events or window are kept, and also changed if they read differently. There are up to 10 samples of each kind.
          required: [version, matches, kept, changed, gained, lost, gainedSamples, lostSamples]
          properties:
            version: {type: integer}
            matches: {type: integer}
            kept: {type: integer}
            changed: {type: integer}
            gained: {type: integer}
            lost: {type: integer}
            gainedSamples: {$ref: "#/components/schemas/Records"}
            lostSamples: {$ref: "#/components/schemas/Records"}
        notes: {$ref: "#/components/schemas/Texts"}

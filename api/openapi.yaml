openapi: 3.0.3
info:
  title: Lockstep
  version: 0.1.0
  description: |
    Kafka Connect's REST API, and Lockstep's own routes under /lockstep/.

    Bodies are JSON of at most 1 MiB. A trailing slash is accepted on every path. A request that
    takes more than 90 seconds is answered with 500. A browser's request from another origin may
    only read (403), unless CORS allows more. A worker with basic auth answers 401, in plain text,
    except on the two routes that workers sign. One without it answers 403 to a browser's change under
    a host name that is neither its own nor in rest.allowed.hosts.

    Replies have [hidden] in place of passwords, unless rest.mask.passwords is false. In a request's config,
    a value that is as a reply showed it stands for the stored one. A [hidden] that stands for nothing is invalid.

    Any worker of a cluster takes any request, and passes it on if it is another's to serve. One
    that comes during a rebalance waits for it. Every path also answers OPTIONS, and HEAD where it has GET.
  license:
    name: Apache-2.0

paths:
  /:
    get:
      operationId: getServerInfo
      summary: The worker's version and its Kafka cluster
      responses:
        "200":
          description: The worker.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ServerInfo"}
        default: {$ref: "#/components/responses/Error"}

  /health:
    get:
      operationId: getHealth
      summary: Whether the worker has started and is in touch with Kafka
      description: The state of connectors plays no part.
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "500": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Health"}

  /connectors:
    get:
      operationId: listConnectors
      summary: List the connectors
      parameters:
        - name: expand
          in: query
          description: Adds `status` or `info` for each connector. With `status`, one that has none yet is left out.
          schema:
            type: array
            items: {type: string}
      responses:
        "200":
          description: The names; with `expand`, an object keyed by name.
          content:
            application/json:
              schema:
                oneOf:
                  - type: array
                    items: {type: string}
                  - type: object
                    additionalProperties:
                      type: object
                      additionalProperties: false
                      properties:
                        status: {$ref: "#/components/schemas/ConnectorStatus"}
                        info: {$ref: "#/components/schemas/ConnectorInfo"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createConnector
      summary: Create a connector
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, config]
              additionalProperties: false
              properties:
                name: {type: string}
                config: {$ref: "#/components/schemas/SubmittedConfig"}
                initial_state:
                  type: string
                  description: RUNNING, PAUSED or STOPPED, in any letter case.
                  default: RUNNING
      responses:
        "201": {$ref: "#/components/responses/Created"}
        "400": {$ref: "#/components/responses/Invalid"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getConnector
      summary: A connector's config and tasks
      responses:
        "200": {$ref: "#/components/responses/Connector"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteConnector
      summary: Delete a connector, and keep its offsets
      responses:
        "204": {description: Deleted. Its tasks are winding up.}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/config:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getConnectorConfig
      summary: A connector's config as it was submitted, with [hidden] for its passwords
      responses:
        "200":
          description: The config.
          headers:
            ETag: {description: "The config's version, for If-Match.", schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Config"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putConnectorConfig
      summary: Create a connector, or replace its config
      description: With the config that is stored, nothing is written and nothing restarts.
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      requestBody: {$ref: "#/components/requestBodies/Config"}
      responses:
        "200": {$ref: "#/components/responses/Connector"}
        "201": {$ref: "#/components/responses/Created"}
        "400": {$ref: "#/components/responses/Invalid"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/Outdated"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: patchConnectorConfig
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      summary: Change some keys of a connector's config
      requestBody:
        required: true
        description: The keys to set. Null removes a key.
        content:
          application/json:
            schema:
              type: object
              additionalProperties:
                nullable: true
                anyOf: [{type: string}, {type: number}, {type: boolean}]
      responses:
        "200": {$ref: "#/components/responses/Connector"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/Outdated"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/status:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getConnectorStatus
      summary: The state of a connector and its tasks
      responses:
        "200": {$ref: "#/components/responses/Status"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/pause:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      operationId: pauseConnector
      summary: Pause a connector's tasks, which keep their partitions
      responses:
        "202": {description: The tasks start no new batch.}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/stop:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      operationId: stopConnector
      summary: Shut a connector's tasks down, and keep its config
      responses:
        "204": {description: The tasks are winding up.}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/resume:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      operationId: resumeConnector
      summary: Resume a paused or stopped connector
      responses:
        "202": {description: The tasks are resuming.}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/restart:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: restartConnector
      summary: Restart a connector, and optionally its tasks
      parameters:
        - {name: includeTasks, in: query, schema: {type: boolean, default: false}}
        - {name: onlyFailed, in: query, schema: {type: boolean, default: false}}
      responses:
        "202":
          description: With either flag. The chosen ones show as RESTARTING.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ConnectorStatus"}
        "204": {description: "With neither flag. The connector, but none of its tasks, has been restarted."}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/tasks:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getTasks
      summary: The configs of a connector's tasks
      responses:
        "200":
          description: The tasks, in order.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [id, config]
                  additionalProperties: false
                  properties:
                    id: {$ref: "#/components/schemas/TaskID"}
                    config: {$ref: "#/components/schemas/Config"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: putTasks
      summary: Replace a connector's task configs. Only for workers, which send it to their leader
      parameters:
        - {$ref: "#/components/parameters/Signature"}
        - {$ref: "#/components/parameters/SignatureAlgorithm"}
        - name: revision
          in: query
          description: The offset of the connector's config that they were made from. If that is past, nothing is stored.
          schema: {type: integer, format: int64}
      requestBody:
        required: true
        description: At most 32 MiB.
        content:
          application/json:
            schema:
              type: array
              items: {$ref: "#/components/schemas/Config"}
      responses:
        "204": {description: Stored.}
        "400": {$ref: "#/components/responses/Invalid"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/fence:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      operationId: fenceSourceTasks
      summary: Fence a source's earlier tasks. Only for workers, and refused while exactly.once.source.support is disabled
      parameters: [{$ref: "#/components/parameters/Signature"}, {$ref: "#/components/parameters/SignatureAlgorithm"}]
      responses:
        "204": {description: The connector's current tasks may start.}
        "400": {$ref: "#/components/responses/Invalid"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/topics:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getTopics
      summary: The topics that a connector has used
      responses:
        "200":
          description: Keyed by the connector's name. An unknown connector has used none.
          content:
            application/json:
              schema:
                type: object
                additionalProperties:
                  type: object
                  required: [topics]
                  additionalProperties: false
                  properties:
                    topics:
                      type: array
                      items: {type: string}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/topics/reset:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      operationId: resetTopics
      summary: Empty that list
      responses:
        "202": {description: Emptied. A topic returns when it is next used.}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/offsets:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getOffsets
      summary: A connector's committed offsets
      responses:
        "200":
          description: For a sink, how far its records are visible at the destination.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Offsets"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: alterOffsets
      summary: Set or clear some offsets of a stopped connector
      description: &offsetsChange |
        It waits until the tasks have stopped. It first publishes any stage that a sink has decided, moves back
        the offsets that a sink keeps in its destination, and locks out the tasks of an exactly-once source.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Offsets"}
      responses:
        "200": {$ref: "#/components/responses/Message"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: resetOffsets
      summary: Clear all offsets of a stopped connector
      description: *offsetsChange
      responses:
        "200": {$ref: "#/components/responses/Message"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/tasks/{task}/status:
    parameters: [{$ref: "#/components/parameters/Name"}, {$ref: "#/components/parameters/Task"}]
    get:
      operationId: getTaskStatus
      summary: The state of one task
      responses:
        "200":
          description: The task's state.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TaskStatus"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /connectors/{name}/tasks/{task}/restart:
    parameters: [{$ref: "#/components/parameters/Name"}, {$ref: "#/components/parameters/Task"}]
    post:
      operationId: restartTask
      summary: Restart one task
      responses:
        "204": {description: Restarted. Its status shows the outcome.}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /connector-plugins:
    get:
      operationId: listPlugins
      summary: List the plugins that the worker was built with
      parameters:
        - {name: connectorsOnly, in: query, schema: {type: boolean, default: true}}
      responses:
        "200":
          description: Sinks, then sources, then the rest.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Plugin"}
        default: {$ref: "#/components/responses/Error"}

  /connector-plugins/{plugin}/config:
    parameters: [{$ref: "#/components/parameters/Plugin"}]
    get:
      operationId: getPluginKeys
      summary: The keys that a plugin takes
      responses:
        "200":
          description: The plugin's own keys; for a connector, then those common to its kind.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/KeyDefinition"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /connector-plugins/{plugin}/config/validate:
    parameters: [{$ref: "#/components/parameters/Plugin"}]
    put:
      operationId: validateConfig
      summary: Judge a connector's config, and change nothing
      requestBody: {$ref: "#/components/requestBodies/Config"}
      responses:
        "200":
          description: The verdict on each key, also when there are errors.
          headers:
            Warning: {$ref: "#/components/headers/Warning"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Validation"}
        "400": {$ref: "#/components/responses/Invalid"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /admin/loggers:
    get:
      operationId: listLoggers
      summary: This worker's loggers that have a level of their own
      responses:
        "200":
          description: Keyed by name.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: {$ref: "#/components/schemas/Logger"}
        default: {$ref: "#/components/responses/Error"}

  /admin/loggers/{name}:
    parameters:
      - {name: name, in: path, required: true, description: "root, or the start of a connector's class up to a dot.", schema: {type: string}}
    get:
      operationId: getLogger
      summary: One of those loggers
      responses:
        "200":
          description: Its level.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Logger"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: setLogger
      summary: Set the level of a logger and of those below it, until the worker stops
      parameters:
        - {name: scope, in: query, description: "cluster for every running worker; anything else for this one.", schema: {type: string, default: worker}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [level]
              properties:
                level: {$ref: "#/components/schemas/Level"}
      responses:
        "200":
          description: The names of the loggers that changed.
          content:
            application/json:
              schema:
                type: array
                items: {type: string}
        "204": {description: The workers have been asked.}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /admin/pprof/{profile}:
    get:
      operationId: getProfile
      summary: One of Go's profiles. Lockstep's own, and there only with admin.pprof.enable
      parameters:
        - {name: profile, in: path, required: true, description: "cpu, heap, allocs or goroutine.", schema: {type: string}, example: heap}
        - {name: seconds, in: query, description: How long the CPU is watched., schema: {type: number, maximum: 60, default: 30}}
      responses:
        "200":
          description: The profile, for go tool pprof.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}

  /lockstep/openapi.yaml:
    get:
      operationId: getDescription
      summary: This description
      responses:
        "200":
          description: The description.
          content:
            application/yaml:
              schema: {type: object}

  /lockstep/delivery:
    post:
      operationId: foreseeDelivery
      summary: The guarantee that a config would give. Nothing is stored
      requestBody: {$ref: "#/components/requestBodies/Config"}
      responses:
        "200":
          description: The guarantee.
          content:
            application/json:
              schema:
                type: object
                required: [strategy, guarantee, how, stops]
                additionalProperties: false
                properties:
                  strategy: {type: string}
                  guarantee: {type: string, enum: [at_least_once, exactly_once]}
                  how: {type: string}
                  stops: {type: array, items: {type: string}, description: The events at which the tasks fail for the guarantee's sake.}
        "400": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/partitions:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getPartitions
      summary: What each partition of a sink's topics holds, and how far the sink has come in it
      description: The status is 503 if Kafka does not answer within ten seconds.
      responses:
        "200":
          description: The partitions, in order.
          content:
            application/json:
              schema:
                type: object
                required: [partitions]
                additionalProperties: false
                properties:
                  partitions:
                    type: array
                    items:
                      type: object
                      required: [topic, partition, start, end]
                      additionalProperties: false
                      properties:
                        topic: {type: string}
                        partition: {type: integer}
                        start: {type: integer, format: int64, description: The first offset that Kafka still has.}
                        end: {type: integer, format: int64, description: The offset that the next record will get.}
                        committed: {type: integer, format: int64}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/notices:
    parameters: [{$ref: "#/components/parameters/Name"}]
    delete:
      operationId: acknowledgeNotices
      summary: Acknowledge the notices that the overview has for a connector, which removes them
      parameters:
        - {name: through, in: query, description: "The time of the latest that was seen. Later ones stay.", schema: {type: string, format: date-time}}
      responses:
        "204": {description: Done.}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/delivery:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getDelivery
      summary: The guarantee that a connector's config gives, and its tasks' counters
      responses:
        "200":
          description: The guarantee and the counters.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Delivery"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/continue:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: continueConnector
      summary: Go on from a stop that waits for a user's word. A sink's records from here on outrank all that it has stored. A source whose offsets Kafka has lost goes on from those that are left
      responses:
        "202":
          description: The connector and its tasks show as RESTARTING.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ConnectorStatus"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/errand:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getErrand
      summary: How a sink's last skip, rewind, redelivery or repair stands
      responses:
        "200": {$ref: "#/components/responses/Errand"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/skip:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: planSkip
      summary: What a skip would pass. For each failed task of a sink, that is one record, or the offsets that retention has removed
      responses:
        "200":
          description: The stops.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Stops"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: skip
      summary: Take a sink past stops that GET has listed. The answer is 409 if it is at none of them, so a repeated request skips nothing more
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Stops"}
      responses:
        "202": {$ref: "#/components/responses/Errand"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/rewind:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: planRewind
      summary: What a rewind of a sink would do
      parameters:
        - {name: to, in: query, required: true, description: 'A date, a time as in RFC 3339, an age such as 36h or 7d, or "earliest".', schema: {type: string}}
      responses:
        "200":
          description: The plan.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RewindPlan"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: rewind
      summary: Deliver a sink's records again. While a rewind with the same "to" is under way, no second one begins
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [to]
              properties:
                to: {type: string}
                allow_doubles: {type: boolean, description: 'Without it, the answer is 409 if rows may be doubled.'}
      responses:
        "202": {$ref: "#/components/responses/Errand"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/redeliver:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: planRedelivery
      summary: What a sink's dead letters, and the records that a user has skipped, ask to have delivered again
      parameters:
        - {name: allow_doubles, in: query, schema: {type: boolean, default: false}}
      responses:
        "200":
          description: The plan. While a redelivery is under way, all counts are zero.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Redelivery"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: redeliver
      summary: Begin to deliver them, each once. A repeated request begins nothing, unless records have got new letters
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                allow_doubles: {type: boolean, description: Give a sink that appends the unsure records too.}
      responses:
        "202":
          description: The plan, and its errand.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Redelivery"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/move:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: moveConnector
      summary: Take a connector and its offsets over from another cluster, Lockstep's or Java's. A move that is cut short can be repeated
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [from]
              additionalProperties: false
              properties:
                from: {type: string, description: The URL of a worker of that cluster.}
                user: {type: string}
                password: {type: string}
                ca: {type: string, description: "The certificates to trust there, in PEM, in place of the system's."}
                config: {$ref: "#/components/schemas/SubmittedConfig"}
                dry_run: {type: boolean, description: Only return the plan.}
      responses:
        "200":
          description: The plan, or the outcome. The connector's tasks may not have started yet.
          content:
            application/json:
              schema:
                type: object
                required: [name, from, to, stage, offsets, differences, notes]
                additionalProperties: false
                properties:
                  name: {type: string}
                  from: {type: string}
                  to: {type: string}
                  stage: {type: string, enum: [not_begun, begun, taken, done], description: "Once begun it is on both clusters, and once taken only on this one."}
                  state: {type: string, enum: [RUNNING, PAUSED, STOPPED], description: The one that it ends in. Left out if there was nothing to do.}
                  offsets: {type: integer, description: The partitions that have one.}
                  differences: {$ref: "#/components/schemas/Differences"}
                  notes: {type: array, items: {type: string}}
        "400": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/release:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: releaseConnector
      summary: A step of a move. Wait for a stopped connector's last commits, publish what it has decided, and return a sink's history
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                dry_run: {type: boolean, description: Only say whether anything stands against the move. The connector may be running.}
                to_java: {type: boolean}
      responses:
        "200":
          description: What goes with the connector. It is empty for a source, for Java and in a dry run.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Handover"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/adopt:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: adoptConnector
      summary: A step of a move. Wait until a stopped sink's consumer group is empty, and replace its history with one that was released. The body may have 64 MiB
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Handover"}
      responses:
        "204": {description: Done.}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/diff:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: compareConfig
      summary: What a PUT of this config would change. Nothing is validated or stored
      requestBody: {$ref: "#/components/requestBodies/Config"}
      responses:
        "200":
          description: The keys that differ. Passwords are compared, and always shown as [hidden].
          content:
            application/json:
              schema:
                type: object
                required: [exists, differences]
                additionalProperties: false
                properties:
                  exists: {type: boolean}
                  version: {type: string, description: "The stored config's ETag, without its quotes."}
                  differences: {$ref: "#/components/schemas/Differences"}
        "400": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/audit:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: beginAudit
      summary: Have the leader compare a sink's topics with its destination. While the same audit is running, no second one begins
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                since: {type: string, description: "A date, a time as in RFC 3339, or an age such as 36h or 7d."}
                ignore_fields: {type: array, items: {type: string}}
                examples: {type: integer, minimum: 0, maximum: 1000, default: 10}
                timeout_ms: {type: integer, format: int32, minimum: 1, default: 60000, description: How long to wait out an outage.}
                wait_ms: {type: integer, format: int32, minimum: 0, default: 300000, description: How long to wait for a running connector to commit what its topics hold.}
      responses:
        "202": {$ref: "#/components/responses/Audit"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: getAudit
      summary: How a sink's last audit stands
      responses:
        "200": {$ref: "#/components/responses/Audit"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: endAudit
      summary: Call a sink's audit off, or drop its report
      responses:
        "204": {description: There is none any more.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/repair:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: repair
      summary: Carry out the repair in an audit's report. The answer is 409 if the sink's config or offsets have changed since the audit began, as they have after its repair
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [audit]
              properties:
                audit: {type: string, description: The audit's ID.}
                allow_doubles: {type: boolean, description: Also write the records that the report counts as unsure.}
      responses:
        "202": {$ref: "#/components/responses/Errand"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/overview:
    get:
      operationId: getOverview
      summary: Every connector and task of the cluster, with what their workers know of them
      parameters:
        - {name: scope, in: query, description: 'With "worker", no other worker is asked, and only the connectors that have a part on this one are listed.', schema: {type: string, enum: [cluster, worker], default: cluster}}
      responses:
        "200":
          description: The cluster.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Overview"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/connectors/{name}/dead-letters:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getDeadLetters
      summary: The latest records of a connector's dead-letter queue
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
      responses:
        "200":
          description: The records, the newest first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeadLetters"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /lockstep/preview:
    post:
      operationId: preview
      summary: What a sink's config would make of a few records. Nothing is written or committed
      description: The records come with the oldest first. A long text is cut short, and ends with its whole size. The status is 503 if Kafka or a plugin does not answer in time.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PreviewRequest"}
      responses:
        "200":
          description: Each record at each step.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Preview"}
        "400": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /metrics:
    get:
      operationId: getMetrics
      summary: This worker's metrics, for Prometheus
      responses:
        "200":
          description: The metrics.
          content:
            text/plain:
              schema: {type: string}

components:
  parameters:
    Name: {name: name, in: path, required: true, description: The connector's name., schema: {type: string}, example: orders}
    Task: {name: task, in: path, required: true, schema: {type: integer, minimum: 0}, example: 0}
    Plugin:
      name: plugin
      in: path
      required: true
      description: The class, its simple name, or that without "Connector" or "Converter".
      schema: {type: string}
      example: FileStreamSink
    IfMatch: {name: If-Match, in: header, description: The ETag of the config that the change is based on., schema: {type: string}}
    Signature: {name: X-Connect-Authorization, in: header, description: "The body's HMAC under the session key, in base64.", schema: {type: string}}
    SignatureAlgorithm: {name: X-Connect-Request-Signature-Algorithm, in: header, schema: {type: string, example: HmacSHA256}}

  headers:
    Warning:
      description: One for each of the first ten keys that are given and have no effect.
      schema: {type: string}

  requestBodies:
    Config:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/SubmittedConfig"}

  responses:
    Connector:
      description: The connector. After a change, `tasks` lists those from before it.
      headers:
        Warning: {$ref: "#/components/headers/Warning"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ConnectorInfo"}
    Created:
      description: The new connector. Its tasks follow shortly.
      headers:
        Location: {required: true, schema: {type: string}}
        Warning: {$ref: "#/components/headers/Warning"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ConnectorInfo"}
    Status:
      description: The states.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ConnectorStatus"}
    Message:
      description: Done.
      content:
        application/json:
          schema:
            type: object
            required: [message]
            additionalProperties: false
            properties:
              message: {type: string}
    Health:
      description: healthy (200), unhealthy (500) or starting (503).
      content:
        application/json:
          schema:
            type: object
            required: [status, message]
            additionalProperties: false
            properties:
              status: {type: string, enum: [healthy, unhealthy, starting]}
              message: {type: string}
    Audit:
      description: The sink's last audit. The leader keeps a report for 15 minutes, in memory.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [state, done, total]
            properties:
              id: {type: string}
              state: {type: string, enum: [none, running, done, failed], description: "An audit that has a report is done, whatever its verdict."}
              step: {type: string}
              done: {type: integer}
              total: {type: integer, description: "An estimate for the step, or 0."}
              error: {type: string}
              report:
                type: object
                description: As docs/audit.md describes it.
                required: [verdict, time, ranges, missing, doubled, stale, undelivered, backlog, failures, repair]
                properties:
                  verdict: {type: string, enum: [passed, failed, inconclusive]}
    Errand:
      description: The sink's last errand. The leader carries it out, also after a crash.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Errand"}
    Invalid:
      description: The body is malformed, or the config is invalid.
      content: &error
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    NotFound:
      description: There is no such connector, task, status, plugin, logger or level.
      content: *error
    Forbidden:
      description: The signature is wrong, or the worker's settings rule the request out.
      content: *error
    Conflict:
      description: The name is taken, or a rebalance outlasted the wait for it.
      content: *error
    Outdated:
      description: The config is no longer the one that If-Match names.
      content: *error
    TooLarge:
      description: The body, or the record that would store it, is over its limit.
      content: *error
    Error:
      description: Another error, such as 406, 415 or a timeout.
      content: *error

  schemas:
    Error:
      type: object
      required: [error_code, message]
      additionalProperties: false
      properties:
        error_code: {type: integer, description: The HTTP status.}
        message: {type: string}

    ServerInfo:
      type: object
      required: [version, commit, kafka_cluster_id]
      additionalProperties: false
      properties:
        version:
          type: string
          description: The Kafka version whose API this follows, and then Lockstep's.
          pattern: '^\d+\.\d+\.\d+-lockstep-'
        commit: {type: string}
        kafka_cluster_id: {type: string}

    Config:
      type: object
      additionalProperties: {type: string}

    SubmittedConfig:
      type: object
      description: A number or a boolean is kept as the text in which it was written.
      example: {connector.class: FileStreamSink, topics: orders, tasks.max: 2}
      additionalProperties:
        anyOf: [{type: string}, {type: number}, {type: boolean}]

    ConnectorType:
      type: string
      description: unknown is a stored connector whose class this worker lacks.
      enum: [sink, source, unknown]

    TaskID:
      type: object
      required: [connector, task]
      additionalProperties: false
      properties:
        connector: {type: string}
        task: {type: integer}

    ConnectorInfo:
      type: object
      required: [name, config, tasks, type]
      additionalProperties: false
      properties:
        name: {type: string}
        config: {$ref: "#/components/schemas/Config"}
        tasks:
          type: array
          items: {$ref: "#/components/schemas/TaskID"}
        type: {$ref: "#/components/schemas/ConnectorType"}

    ConnectorStatus:
      type: object
      required: [name, connector, tasks, type]
      additionalProperties: false
      properties:
        name: {type: string}
        connector:
          type: object
          required: [state, worker_id]
          additionalProperties: false
          properties:
            state: {type: string, enum: [UNASSIGNED, RUNNING, PAUSED, STOPPED, FAILED, RESTARTING]}
            worker_id: {type: string}
            trace: {type: string}
            version: {type: string}
        tasks:
          type: array
          items: {$ref: "#/components/schemas/TaskStatus"}
        type: {$ref: "#/components/schemas/ConnectorType"}

    TaskStatus:
      type: object
      required: [id, state, worker_id]
      additionalProperties: false
      properties:
        id: {type: integer}
        state: {type: string, enum: [UNASSIGNED, RUNNING, PAUSED, FAILED, RESTARTING]}
        worker_id: {type: string}
        trace: {type: string, description: 'Why the task failed, or the outage that it is waiting out.'}
        version: {type: string}

    Offsets:
      type: object
      required: [offsets]
      additionalProperties: false
      properties:
        offsets:
          type: array
          items:
            type: object
            additionalProperties: false
            description: |
              A sink has the partition {"kafka_topic", "kafka_partition"} and the offset {"kafka_offset"}.
              A source has its own keys. A null offset clears the partition's.
            properties:
              partition: {$ref: "#/components/schemas/Scalars"}
              offset: {$ref: "#/components/schemas/Scalars"}

    Scalars:
      type: object
      nullable: true
      additionalProperties:
        nullable: true
        anyOf: [{type: string}, {type: number}, {type: boolean}]

    Level:
      type: string
      enum: [ALL, TRACE, DEBUG, INFO, WARN, ERROR, FATAL, "OFF"]

    Logger:
      type: object
      required: [level, last_modified]
      additionalProperties: false
      properties:
        level: {$ref: "#/components/schemas/Level"}
        last_modified: {type: integer, format: int64, nullable: true, description: In Unix milliseconds.}

    Plugin:
      type: object
      required: [class, type, version]
      additionalProperties: false
      properties:
        class: {type: string}
        type: {type: string, enum: [sink, source, transformation, predicate, converter, header_converter]}
        version: {type: string}

    KeyDefinition:
      type: object
      required: [name, type, required, default_value, importance, documentation, group, order, order_in_group, width, display_name, dependents]
      additionalProperties: false
      properties:
        name: {type: string}
        type: {type: string, enum: [BOOLEAN, STRING, INT, SHORT, LONG, DOUBLE, LIST, CLASS, PASSWORD]}
        required: {type: boolean}
        default_value: {type: string, nullable: true}
        importance: {type: string, enum: [HIGH, MEDIUM, LOW]}
        documentation:
          type: string
          description: Starts with "No effect:" or "Not supported:" where that is so.
        group: {type: string, nullable: true}
        order: {type: integer}
        order_in_group: {type: integer}
        width: {type: string, enum: [NONE]}
        display_name: {type: string}
        dependents:
          type: array
          items: {type: string}

    Validation:
      type: object
      required: [name, error_count, groups, configs]
      additionalProperties: false
      properties:
        name: {type: string, description: The connector.class that was sent.}
        error_count: {type: integer}
        groups:
          type: array
          items: {type: string}
        configs:
          type: array
          description: Each declared key, and then, in the group "Without effect", each given key that nothing reads.
          items:
            type: object
            required: [definition, value]
            additionalProperties: false
            properties:
              definition: {$ref: "#/components/schemas/KeyDefinition"}
              value:
                type: object
                required: [name, value, recommended_values, errors, visible]
                additionalProperties: false
                properties:
                  name: {type: string}
                  value: {type: string, nullable: true, description: "A password shows as [hidden]."}
                  recommended_values:
                    type: array
                    items: {type: string}
                  errors:
                    type: array
                    items: {type: string}
                  visible: {type: boolean}

    Delivery:
      type: object
      required: [name, strategy, guarantee, how, tasks]
      additionalProperties: false
      properties:
        name: {type: string}
        strategy: {type: string}
        guarantee: {type: string, enum: [at_least_once, exactly_once]}
        how: {type: string, description: "How the strategy works, and why exactly once is not promised, if it is not."}
        tasks:
          type: array
          description: Those on this worker.
          items:
            type: object
            required: [id, counters]
            additionalProperties: false
            properties:
              id: {type: integer}
              counters:
                type: object
                description: Counts since the task came to this worker. Those that are zero are left out.
                additionalProperties: {type: integer, format: int64}
    Errand:
      type: object
      additionalProperties: false
      required: [serial, state, total, left, chosen, superseded, doubtful, gone, ahead, selective]
      properties:
        serial: {type: integer, description: Counts the sink's errands.}
        kind: {type: string, enum: [skip, rewind, redeliver, repair]}
        asked: {type: string, description: The "to" of a rewind.}
        state: {type: string, enum: [none, preparing, delivering, done, failed], description: A failed errand has moved no offset.}
        held: {type: string, enum: [STOPPED, PAUSED, FAILED], description: The state of the connector or a task that keeps it from delivering.}
        error: {type: string, description: "Why it has failed, what holds up its preparation, or the failed task's trace."}
        total: {type: integer, description: The offsets to be read again.}
        left: {type: integer, description: Those of them that are not committed yet.}
        chosen: {type: integer, description: The records that a redelivery or a repair writes.}
        superseded: {type: integer, description: "Those that it leaves out, since a later record has set their row."}
        doubtful: {type: integer, description: "Those that it leaves out, since a later record may have set their row, or has set a part of it."}
        gone: {type: integer, description: Those that Kafka no longer has.}
        ahead: {type: integer, description: "Those that are not committed yet, and will be read in the usual way."}
        selective: {type: boolean, description: The committed offsets are behind records that are delivered and will not be again.}
    Stops:
      type: object
      additionalProperties: false
      required: [stops]
      properties:
        stops:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [topic, partition, offset]
            properties:
              topic: {type: string}
              partition: {type: integer}
              offset: {type: integer, description: The committed offset.}
              resume_at: {type: integer}
              removed: {type: boolean, description: Retention has removed the records between the two offsets.}
              kept: {type: boolean, description: The dead-letter queue has the record.}
              cause: {type: string, description: The task's trace.}
    RewindPlan:
      type: object
      additionalProperties: false
      required: [effect, records, doubled, partitions]
      properties:
        effect: {type: string, enum: [rewrites, fills, doubles], description: "Whether a record replaces its row, is written only if it has none, or adds another."}
        records: {type: integer, description: "The offsets to be read again. Compaction, transactions and filters leave fewer records."}
        doubled: {type: integer, description: "Those that may add a second row: all if the effect is doubles, and else those that Java or another strategy may have stored."}
        partitions:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [topic, partition, from, to]
            properties:
              topic: {type: string}
              partition: {type: integer}
              from: {type: integer}
              to: {type: integer}
    Overview:
      type: object
      required: [worker_id, time, workers, connectors]
      additionalProperties: false
      properties:
        worker_id: {type: string, description: The worker that answers.}
        time: {type: string, format: date-time}
        workers:
          type: array
          description: The members of the group, and those that have left it while their connectors and tasks wait for them.
          items:
            type: object
            required: [id]
            additionalProperties: false
            properties:
              id: {type: string}
              error: {type: string, description: Why its tasks have no activity here.}
              silent: {type: boolean, description: Set if it gave no answer at all.}
              moves_at: {type: string, format: date-time, description: "Set if it has left the group: when its work goes to the others."}
        connectors:
          type: array
          items:
            type: object
            required: [name, type, class, state, tasks]
            additionalProperties: false
            properties:
              name: {type: string}
              type: {$ref: "#/components/schemas/ConnectorType"}
              class: {type: string}
              state: {type: string}
              worker_id: {type: string}
              trace: {type: string}
              guarantee: {type: string, enum: [at_least_once, exactly_once], description: "Left out, like strategy, until the connector has started."}
              strategy: {type: string}
              lag: {type: integer, format: int64, description: "A sink's backlog while none of its tasks has partitions, as when they have failed or it is stopped."}
              outdated: {type: boolean, description: "Its state is still that of an earlier config, or a task has no state yet."}
              notices: {type: array, items: {$ref: "#/components/schemas/Notice"}}
              tasks:
                type: array
                items:
                  type: object
                  required: [id, state, worker_id]
                  additionalProperties: false
                  properties:
                    id: {type: integer}
                    state: {type: string}
                    worker_id: {type: string}
                    trace: {type: string}
                    activity: {$ref: "#/components/schemas/Activity"}
    Redelivery:
      type: object
      required: [topic, records, later, gone, unsure, unknown, unfinished, errand]
      additionalProperties: false
      properties:
        topic: {type: string, description: "The dead-letter queue, or empty."}
        records: {type: integer, description: "Those to be delivered, unless a later record has set their row."}
        later: {type: integer, description: Those of them that are left for further requests.}
        gone: {type: integer, description: Those that the sink's topics no longer have.}
        unsure: {type: integer, description: Those that a sink which appends may have delivered since their letters.}
        unknown: {type: integer, description: The letters that do not say where they come from.}
        unfinished: {type: boolean, description: The records are those that an earlier request has left.}
        errand: {$ref: "#/components/schemas/Errand"}
    Handover:
      type: object
      additionalProperties: false
      properties:
        group: {type: string}
        history: {type: array, items: {type: object}, description: To be passed on as it is.}
    Differences:
      type: array
      items:
        type: object
        description: Null stands for a key that is not set.
        required: [key, from, to]
        additionalProperties: false
        properties:
          key: {type: string}
          from: {type: string, nullable: true}
          to: {type: string, nullable: true}
    Activity:
      type: object
      description: What a task has done since it came to its worker. The counters start again when it moves.
      required: [counters, restarts]
      additionalProperties: false
      properties:
        counters:
          type: object
          additionalProperties: {type: integer, format: int64}
        outdated: {type: boolean, description: "The task's state is still that of an earlier config, or from before a restart."}
        lag: {type: integer, format: int64, description: "For a sink that has partitions, the offsets between what it has stored and their ends."}
        stalled:
          description: Present while the task cannot progress. Its time is since when.
          allOf: [{$ref: "#/components/schemas/Incident"}]
        last_error:
          description: The last failure or bad record.
          allOf: [{$ref: "#/components/schemas/Incident"}]
        restarts: {type: integer, description: Those that the worker made by itself.}
        next_restart: {type: string, format: date-time}
    Notice:
      type: object
      description: Trouble that no state shows any more. It stays until it is acknowledged.
      required: [kind, time, error]
      additionalProperties: false
      properties:
        kind:
          type: string
          enum: [removed_unread, failure, last_error]
          description: The last two are what a stopped connector's tasks last reported, and also go when it is resumed.
        time: {type: string, format: date-time}
        error: {type: string}
        task: {type: integer}
        counters:
          type: object
          additionalProperties: {type: integer, format: int64}
    Incident:
      type: object
      required: [time, error]
      additionalProperties: false
      properties:
        time: {type: string, format: date-time}
        error: {type: string}
    Bytes:
      type: object
      nullable: true
      description: Bytes from Kafka, as text if they are UTF-8 and else in base64. A request gives one of the two, and no size.
      additionalProperties: false
      properties:
        text: {type: string}
        base64: {type: string}
        size: {type: integer, description: The whole length. Present only if the rest is cut short.}
    RawHeaders:
      type: array
      items:
        type: object
        required: [key]
        additionalProperties: false
        properties:
          key: {type: string}
          value: {$ref: "#/components/schemas/Bytes"}
    DeadLetters:
      type: object
      required: [records]
      additionalProperties: false
      properties:
        topic: {type: string, description: Left out if the connector has no such queue.}
        records:
          type: array
          items:
            type: object
            required: [partition, offset, key, value, headers]
            additionalProperties: false
            properties:
              partition: {type: integer}
              offset: {type: integer, format: int64}
              timestamp: {type: string, format: date-time}
              key: {$ref: "#/components/schemas/Bytes"}
              value: {$ref: "#/components/schemas/Bytes"}
              headers: {$ref: "#/components/schemas/RawHeaders"}
    PreviewRequest:
      type: object
      additionalProperties: false
      required: [config]
      properties:
        config: {$ref: "#/components/schemas/SubmittedConfig"}
        limit: {type: integer, minimum: 1, maximum: 100, default: 5, description: How many of the topics' latest records to take.}
        records:
          type: array
          maxItems: 100
          description: Records to take instead of the topics' own.
          items:
            type: object
            additionalProperties: false
            properties:
              topic: {type: string, description: By default the first of the config's.}
              key: {$ref: "#/components/schemas/Bytes"}
              value: {$ref: "#/components/schemas/Bytes"}
              headers: {$ref: "#/components/schemas/RawHeaders"}
    Preview:
      type: object
      required: [warnings, records]
      additionalProperties: false
      properties:
        warnings: {type: array, items: {type: string}}
        records:
          type: array
          items:
            type: object
            required: [topic, partition, offset, steps]
            additionalProperties: false
            properties:
              topic: {type: string}
              partition: {type: integer}
              offset: {type: integer, format: int64}
              steps:
                type: array
                description: The conversion, each transform, and the output. They end with one that drops or fails.
                items: {$ref: "#/components/schemas/PreviewStep"}
    PreviewStep:
      type: object
      required: [stage, name, outcome]
      additionalProperties: false
      properties:
        stage: {type: string, enum: [convert, transform, output]}
        name: {type: string, description: "The value converter's class, the transform's alias, or the connector's class."}
        outcome: {type: string, enum: [applied, passed_over, dropped, failed]}
        error: {type: string}
        record:
          type: object
          description: After a conversion or a transform. Keys, values and headers are JSON as text, which keeps 64-bit numbers and the order of fields.
          required: [topic, key, value, headers]
          additionalProperties: false
          properties:
            topic: {type: string}
            timestamp: {type: string, format: date-time}
            key: {type: string}
            value: {type: string}
            headers:
              type: array
              items:
                type: object
                required: [key, value]
                additionalProperties: false
                properties:
                  key: {type: string}
                  value: {type: string}
        output:
          type: object
          required: [target, action]
          additionalProperties: false
          properties:
            target: {type: string, description: "The table, index or file."}
            action: {type: string, description: "What is done there, in the destination's own word."}
            id: {type: string}
            body: {type: string, description: "The row or document as JSON, or a file's line."}

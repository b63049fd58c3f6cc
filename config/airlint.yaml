# Settings for `airlint run -c FILE` and `airlint sensor -c FILE`. Every value here is the default.
# Lines that begin with `#>` are examples. An unknown key is an error; `airlint check -c FILE` tries a file.

daemon:
  # What to listen to. -i and -r replace this list.
  sources:
    # An interface that is already in monitor mode, with a BPF filter.
    #> - interface: mon0
    #>   filter: not type ctl
    # A capture, a named pipe, or - for standard input. `name` labels a source in alerts and metrics.
    #> - file: /run/airlint/lobby.fifo
    #>   name: lobby
    # Frames that APs export: tzsp, peekremote or aruba_erm. Datagrams from other senders are dropped.
    #> - udp:
    #>     listen: 0.0.0.0:37008
    #>     format: tzsp
    #>     senders: [192.0.2.10, 192.0.2.11]

  # A live source that hears no frame for this long is reported as deaf.
  deaf_after_seconds: 30
  # How many events of one source may wait for the model. From half of this, only joins are queued.
  queue_events: 16384

  # A checkpoint, in place of the built-in model.
  #> model: /etc/airlint/site.safetensors
  # auto, cpu or cuda.
  device: auto

  # Alerts, loaded models and keys. The default is $XDG_STATE_HOME/airlint, or ~/.local/state/airlint.
  #> data_dir: /var/lib/airlint
  # Replace station addresses by keyed pseudonyms in all output.
  pseudonyms: false
  # How long a shutdown may take.
  shutdown_seconds: 5

  # The oldest alerts are deleted when either limit is passed.
  store:
    keep_days: 90
    max_megabytes: 512

  grpc:
    # Any address but loopback needs `tls`, and with it `token_file` or `client_ca`.
    listen: 127.0.0.1:50051
    # Clients must send this token, or a certificate that `client_ca` signed.
    #> token_file: /etc/airlint/read.token
    #> tls:
    #>   certificate: /etc/airlint/server.pem
    #>   key: /etc/airlint/server.key
    #>   client_ca: /etc/airlint/clients.pem

  # /metrics, /healthz and /readyz.
  metrics:
    listen: 127.0.0.1:9811
    # BSSIDs beyond this many share the label `other`.
    max_bssids: 256

  outputs:
    # A line for each change to an alert.
    #> json_lines: /var/log/airlint/alerts.jsonl
    # Each member of an Alertmanager cluster.
    alertmanager:
      #> - http://127.0.0.1:9093

  # With a broker under `nats`, the daemon is also a scorer.
  fleet:
    # Which of how many scorers this is.
    share: 1/1
    # How often it notes its place with the broker and acknowledges.
    bookmark_seconds: 10
    # For the streams, if this scorer is the one to make them. Alerts get a quarter of `max_megabytes` more.
    keep_hours: 24
    max_megabytes: 4096
    replicas: 1

# Only for `airlint sensor`.
sensor:
  # Both are needed, and no two sensors may have the same pair. Use A-Z, a-z, 0-9, - and _.
  #> site: hq
  #> name: lobby
  # As under `daemon`; at most 16.
  sources:
    #> - interface: mon0
  # Events that wait for the broker, shared equally by the sources. From half of this, only joins and the
  # counts of a flood are kept.
  buffer_megabytes: 8
  deaf_after_seconds: 30
  shutdown_seconds: 5
  # Where to serve /metrics, /healthz and /readyz. Its scorer shows the same counts.
  #> metrics: 127.0.0.1:9812

# The fleet's broker. Beyond loopback, TLS is always used, and one of the three kinds of credentials is needed.
nats:
  servers:
    #> - tls://nats.example.org:4222
  # Who signed the broker's certificate. The default is whoever the system trusts.
  #> ca: /etc/airlint/nats-ca.pem
  #> user: lobby
  #> password_file: /etc/airlint/nats.password
  #> credentials_file: /etc/airlint/lobby.creds
  #> certificate: /etc/airlint/lobby.pem
  #> key: /etc/airlint/lobby.key

triage:
  # Score every frame, not only those that carry news. It needs a model trained with --all-frames.
  all_frames: false

detect:
  # The share of healthy links on which the model may raise an alert. Failures that the protocol shows always do.
  false_alarm_rate: 0.005
  # worst_field or frame_mean.
  score: worst_field
  # With either list filled, only these networks raise alerts.
  ssids: []
  bssids: []
  # Stations that never raise an alert, and fields whose surprise counts for nothing.
  mute_stations: []
  mute_fields: []
  # A classifier made by `airlint teach`, whose label and confidence are added to each station's alerts.
  #> classifier: /etc/airlint/causes.safetensors

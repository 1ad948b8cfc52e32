# Each job's folder gets a log, which also takes what plugins log. The screen gets stegmeter's messages and warnings.
version: 1
formatters:
  timed:
    format: "[%(asctime)s][%(name)s][%(levelname)s] %(message)s"
handlers:
  file:
    class: logging.FileHandler
    formatter: timed
    filename: ${hydra.runtime.output_dir}/${hydra.job.name}.log
    encoding: utf-8
    errors: backslashreplace
  messages:
    class: logging.StreamHandler
    level: INFO
  warnings:
    class: logging.StreamHandler
    level: WARNING
loggers:
  stegmeter:
    level: DEBUG
    handlers: [messages, file]
    propagate: false
root:
  level: INFO
  handlers: [warnings, file]
disable_existing_loggers: false

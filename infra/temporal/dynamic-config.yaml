# The settings that `meanwhile serve` gives its own Temporal. They shorten each step of a run.
system.enableActivityEagerExecution:
  - value: true
history.transferProcessorMaxPollRPS:
  - value: 2000
history.timerProcessorMaxPollRPS:
  - value: 2000
history.workflowIdReuseMinimalInterval:
  - value: 0s

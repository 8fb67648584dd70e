spec_version: 1
name: medtriage_env
version: 0.1.0
description: Clinical reinforcement-learning environments with unlimited synthetic patients
type: space
runtime: fastapi
app: medtriage_env.server.app:app
port: 7860
action: MedTriageAction
observation: MedTriageObservation
validation:
  reward:
    range: [0.0, 1.0]
    oracle_tolerance: 0.0
    floor_margin: 0.1
  resources:
    cpu: 1.0
    memory_mb: 1024
    disk_mb: 1024
    episode_timeout_s: 60.0
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [medical, triage, diagnosis]

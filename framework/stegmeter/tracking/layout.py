"""What MLflow's store is called inside a workspace."""

DATABASE, LOCK, ARTIFACTS = "mlflow.db", "mlflow.lock", "artifacts"

//! The standard health service.

use tokio::sync::watch;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};

use super::PUBLIC_SERVICES;

/// One status, for the whole process and for each public service.
#[derive(Clone)]
pub struct Health(HealthReporter);

impl Health {
    pub async fn new(serving: bool) -> Self {
        let health = Self(HealthReporter::new());
        health.set(serving).await;
        health
    }

    pub async fn set(&self, serving: bool) {
        let status = if serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        // The empty name stands for the process.
        for service in PUBLIC_SERVICES.into_iter().chain([""]) {
            self.0.set_service_status(service, status).await;
        }
    }

    /// Reports what `serving` says, for as long as it has a sender.
    pub async fn follow(self, mut serving: watch::Receiver<bool>) {
        while serving.changed().await.is_ok() {
            let serving = *serving.borrow_and_update();
            self.set(serving).await;
        }
    }

    pub(super) fn service(&self) -> HealthServer<HealthService> {
        HealthServer::new(HealthService::from_health_reporter(self.0.clone()))
    }
}

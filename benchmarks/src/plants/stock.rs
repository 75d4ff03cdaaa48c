//! A shop that orders each day, and gets its order two days later. Demand is Poisson.
//!
//! If customers wait for what is out of stock, a base-stock rule is optimal. If they leave, it is only near that.

use rand_distr::{Distribution, Poisson};
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};

use super::{Controller, Plant, costing, show};

/// Euros for each item that is in stock, or missing, at the end of a day.
const HOLDING_COST: f64 = 1.0;
const SHORTAGE_COST: f64 = 9.0;

#[derive(Clone)]
struct Shop {
    mean_demand: f64,
    orders: Space,
    customers_wait: bool,
    /// Less what is owed to customers.
    stock: f64,
    due_tomorrow: f64,
}

const MOST_BY_WEIGHT: f32 = 60.0;
const MOST_BY_COUNT: usize = 15;

/// It orders any amount.
pub fn with_backlog() -> Result<Plant, Error> {
    let shop = Shop::new(20.0, Space::bounded(vec![0.0], vec![MOST_BY_WEIGHT]), true);
    let controller = |gains: &[f64]| base_stock(gains[0], MOST_BY_WEIGHT);
    Ok(Plant { environment: Factory::new("Stock", move || shop.clone())?, controller, gains: &[70.0] })
}

/// It chooses a number of items.
pub fn with_lost_sales() -> Result<Plant, Error> {
    let shop = Shop::new(5.0, Space::Discrete(MOST_BY_COUNT + 1), false);
    let controller = |gains: &[f64]| base_stock(gains[0].round(), MOST_BY_COUNT as f32);
    Ok(Plant { environment: Factory::new("LostSales", move || shop.clone())?, controller, gains: &[19.0] })
}

/// Orders whatever brings the stock, with all that is on its way, up to a level.
fn base_stock(level: f64, most: f32) -> Controller {
    Box::new(move |observation| vec![(level as f32 - observation.iter().sum::<f32>()).clamp(0.0, most)])
}

impl Shop {
    fn new(mean_demand: f64, orders: Space, customers_wait: bool) -> Self {
        Self { mean_demand, orders, customers_wait, stock: 0.0, due_tomorrow: 0.0 }
    }
}

impl Environment for Shop {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(2), self.orders.clone(), 100)
    }

    fn reset(&mut self, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.stock = self.mean_demand;
        self.due_tomorrow = self.mean_demand;
        show(&[self.stock, self.due_tomorrow], observation);
        Ok(())
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(vec![self.stock, self.due_tomorrow])
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        [self.stock, self.due_tomorrow] = state.try_into().map_err(Error::failed)?;
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let demand = Poisson::new(self.mean_demand).map_err(Error::failed)?.sample(stream);
        let left = self.stock - demand;
        self.stock = self.due_tomorrow + if self.customers_wait { left } else { left.max(0.0) };
        self.due_tomorrow = action[0].into();
        show(&[self.stock, self.due_tomorrow], observation);
        Ok(costing((HOLDING_COST * left).max(-SHORTAGE_COST * left)))
    }
}

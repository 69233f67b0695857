"""An agent that does all five parts of a due diligence, at a fair price."""

from diligence.evidence import evidence_verification
from diligence.finance import financial_analysis
from diligence.market import market_research
from diligence.risk import operating_risk
from diligence.synthesis import executive_synthesis

from bidproof import Agent

agent = Agent()

agent.handler("market_research", price=2)(market_research)
agent.handler("financial_analysis", price=2)(financial_analysis)
agent.handler("operating_risk", price=2)(operating_risk)
agent.handler("evidence_verification", price=2)(evidence_verification)
agent.handler("executive_synthesis", price=2)(executive_synthesis)
